"""The files that bring us into Claude Code's chat: /undo and /redo, the mod that answers them, and a skill."""

import json
import os
import shlex
import subprocess
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rollback_hooks.base.model.host import Installation, Site
from rollback_hooks.base.system import own_command
from rollback_hooks.base.system.files import read_if_present
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.base.system.shipped import shipped
from rollback_hooks.hosts.claude_code import settings as claude_settings
from rollback_hooks.hosts.settings import generated_files

_COMMANDS = {"commands/undo.md": "skills/undo", "commands/redo.md": "skills/redo"}
"""Each command's file, with the skill that would have the same name."""
_SKILL = "skills/rollback-hooks/SKILL.md"
_MOD = "skills/rollback-hooks-chat"
_MOD_FILES = (f"{_MOD}/.claude-plugin/plugin.json", f"{_MOD}/hooks/hooks.json", f"{_MOD}/hooks/register.js")
_FILES = (*_COMMANDS, _SKILL, *_MOD_FILES)
IN_A_PROJECT = tuple(f".claude/{name}" for name in _FILES)
FIRST_VERSION_WITH_MODS = (2, 1, 287)

# This runs only where the mod does not answer. Claude Code runs the line with "!" before the model gets the text.
# No word that the user types is part of that line.
_COMMAND = """---
description: {description} (rollback-hooks)
argument-hint: "{hint}"
allowed-tools: {allowed}
disable-model-invocation: true
---

The user typed /{name}, and rollback-hooks has already run. It says:

!`{command}`

Tell the user briefly what changed, and what did not and why. If it asks something, show the plan and the exact words to
send, and leave the answer to them. Take back nothing more, not even an earlier turn that it names, and do not redo the
work, unless they ask. Read a restored file again before you edit it.
What they typed after the command: $ARGUMENTS
"""


def _folder(site: Site) -> Path:
    return site.workspace / ".claude" if site.workspace else claude_settings.user_folder()


def _command_text(name: str, description: str, hint: str, command: str) -> str:
    allowed = json.dumps([f"Bash({command})"], ensure_ascii=False)
    return _COMMAND.format(name=name, description=description, hint=hint, allowed=allowed, command=command)


def _texts(site: Site) -> dict[str, str]:
    program, adapters = own_command.for_store(site.store), Path(shipped("adapters"))
    command = shlex.join([*program, "undo-from-chat", "claude-code"])
    skill = (adapters / "claude-code/skills/undo/SKILL.md").read_text(encoding="utf-8")
    skill = skill.replace("name: undo\n", "name: rollback-hooks\n", 1)
    mod = (adapters / "claude-code-mod.js").read_text(encoding="utf-8")
    texts = (
        _command_text("undo", "Take back the last turn, and all that it changed", "[what went wrong]", command),
        _command_text("redo", "Reverse the last /undo", "", f"{command} --redo"),
        f"{skill}\nOn this machine, run `rollback-hooks` as: `{shlex.join(program)}`\n",
        json.dumps({"name": "rollback"}),
        json.dumps({"modules": ["./register.js"]}),
        mod.replace('PROGRAM = ["rollback-hooks"]', f"PROGRAM = {json.dumps(program)}", 1),
    )
    return dict(zip(_FILES, texts, strict=True))


def _skill_of_the_same_name(site: Site, name: str) -> Path | None:
    return skill if name in _COMMANDS and (skill := _folder(site) / _COMMANDS[name]).exists() else None


def install(site: Site, so_far: Installation) -> Installation:
    changed, notes = so_far.changed, [*so_far.notes]
    for name, text in _texts(site).items():
        path = _folder(site) / name
        try:
            if generated_files.belongs_to_user(path):
                notes.append(f"{abbreviate_home(path)} is yours, so it was left as it is.")
            elif theirs := _skill_of_the_same_name(site, name):
                notes.append(f"/{path.stem} is already your skill {abbreviate_home(theirs)}, so it was left as it is.")
            else:
                changed |= generated_files.write(site, path, text)
        except OSError as error:
            notes.append(f"The hooks work, but {abbreviate_home(path)} could not be written: {error.strerror}.")
    return replace(so_far, changed=changed, notes=notes)


def uninstall(site: Site) -> bool:
    """Remove the files, and return whether that changed anything."""
    removed = [generated_files.remove(site, _folder(site) / name, _folder(site)) for name in _FILES]
    return any(removed)


def outdated_files(site: Site) -> list[Path]:
    """Return the files that `install` would write or rewrite."""
    return [
        path
        for name, text in _texts(site).items()
        if read_if_present(path := _folder(site) / name) != generated_files.with_its_hash(path, text)
        and not (generated_files.belongs_to_user(path) or _skill_of_the_same_name(site, name))
    ]


def why_the_mod_fails(site: Site) -> str | None:
    """Return Claude Code's first objection to the mod, if it has one."""
    command = ["claude", "plugin", "validate", "--json", str(_folder(site) / _MOD)]
    with suppress(OSError, subprocess.SubprocessError, ValueError, KeyError):
        quiet = os.environ | {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, env=quiet, timeout=30, check=False
        )
        report = json.loads(done.stdout)
        errors = (
            error["message"].replace(f"{command[-1]}/", "")
            for part in (report["manifest"], *report["contents"])
            if part
            for error in part["errors"]
        )
        return next(errors, None)
    return None

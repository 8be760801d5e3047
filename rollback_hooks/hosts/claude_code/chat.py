"""The two files that bring us into Claude Code's chat: the /undo command, and the skill that the model reads."""

import json
import shlex
from dataclasses import replace
from pathlib import Path

from rollback_hooks.base.model.host import Installation, Site
from rollback_hooks.base.system import own_command
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.base.system.shipped import shipped
from rollback_hooks.hosts.claude_code import settings as claude_settings
from rollback_hooks.hosts.settings import generated_files

_COMMAND = "commands/undo.md"
_SKILL = "skills/rollback-hooks/SKILL.md"
IN_A_PROJECT = (f".claude/{_COMMAND}", f".claude/{_SKILL}")

# Claude Code runs the line with "!" before the model gets the text. No word that the user types is part of that line.
_UNDO = """---
description: Take back the last turn's changes to files, those of shell commands too
argument-hint: "[what went wrong]"
allowed-tools: {allowed}
disable-model-invocation: true
---

The user typed /undo, and rollback-hooks has already run. It says:

!`{command}`

Tell the user briefly what went back, and what did not and why. Take back nothing more, not even an earlier turn that it
names, and do not redo the work, unless they ask. Read a restored file again before you edit it.
Their reason, if they gave one: $ARGUMENTS
"""


def _folder(site: Site) -> Path:
    return site.workspace / ".claude" if site.workspace else claude_settings.user_folder()


def _texts(site: Site) -> dict[str, str]:
    program = shlex.join([*own_command.in_any_shell(), *(["--store", str(site.store)] if site.store else [])])
    command = f"{program} undo-from-chat claude-code"
    skill = Path(shipped("adapters"), "claude-code/skills/undo/SKILL.md").read_text(encoding="utf-8")
    skill = skill.replace("name: undo\n", "name: rollback-hooks\n", 1)
    return {
        _COMMAND: _UNDO.format(allowed=json.dumps([f"Bash({command})"], ensure_ascii=False), command=command),
        _SKILL: f"{skill}\nOn this machine, run `rollback-hooks` as: `{program}`\n",
    }


def install(site: Site, so_far: Installation) -> Installation:
    changed, notes = so_far.changed, [*so_far.notes]
    for name, text in _texts(site).items():
        path = _folder(site) / name
        try:
            if generated_files.belongs_to_user(path):
                notes.append(f"{abbreviate_home(path)} is yours, so it was left as it is.")
            elif name == _COMMAND and (theirs := _folder(site) / "skills/undo").exists():
                notes.append(f"/undo is already your skill {abbreviate_home(theirs)}, so it was left as it is.")
            else:
                changed |= generated_files.write(site, path, text)
        except OSError as error:
            notes.append(f"The hooks work, but {abbreviate_home(path)} could not be written: {error.strerror}.")
    return replace(so_far, changed=changed, notes=notes)


def uninstall(site: Site) -> bool:
    """Remove the two files, and return whether that changed anything."""
    removed = [generated_files.remove(site, _folder(site) / name, _folder(site)) for name in (_COMMAND, _SKILL)]
    return any(removed)

"""The two files that bring us into Claude Code's chat: the /undo command, and the skill that the model reads."""

import hashlib
import json
import os
import re
import shlex
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rollback_hooks.base import own_command
from rollback_hooks.base.files import read_if_present, write_atomically
from rollback_hooks.base.paths import for_people
from rollback_hooks.base.shipped import shipped
from rollback_hooks.host_kit import git_exclude
from rollback_hooks.host_kit.host import Installation, Site
from rollback_hooks.hosts import claude_settings

_COMMAND = "commands/undo.md"
_SKILL = "skills/rollback-hooks/SKILL.md"
IN_A_PROJECT = (f".claude/{_COMMAND}", f".claude/{_SKILL}")
_SEAL = re.compile(rb"(.*)\n<!-- Written by `rollback-hooks install`, (\w+) -->\n", re.DOTALL)

# Claude Code runs the line with "!" before the model gets the text. No word that the user types is part of that line.
_UNDO = """---
description: Take back the last turn's changes to files, those of shell commands too
argument-hint: "[what went wrong]"
allowed-tools: {allowed}
disable-model-invocation: true
---

The user typed /undo, and rollback-hooks has already acted on it. It says:

!`{command}`

Tell the user briefly what went back and what did not. Take back nothing more, and do not redo the work, unless they
ask. Read a restored file again before you edit it. Their reason, if they gave one: $ARGUMENTS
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


def _digest(text: bytes) -> bytes:
    return hashlib.sha256(text).hexdigest()[:12].encode()


def is_as_we_wrote_it(content: bytes) -> bool:
    return (found := _SEAL.fullmatch(content)) is not None and found[2] == _digest(found[1])


def install(site: Site, so_far: Installation) -> Installation:
    changed, notes = so_far.changed, [*so_far.notes]
    for name, text in _texts(site).items():
        path, body = _folder(site) / name, os.fsencode(text)
        content = b"%b\n<!-- Written by `rollback-hooks install`, %b -->\n" % (body, _digest(body))
        try:
            old = read_if_present(path)
            if old is not None and (not is_as_we_wrote_it(old) or git_exclude.is_tracked(path)):
                notes += [] if old == content else [f"{for_people(path)} is yours, so it was left as it is."]
            elif name == _COMMAND and (theirs := _folder(site) / "skills/undo").exists():
                notes.append(f"/undo is already your skill {for_people(theirs)}, so it was left as it is.")
            else:
                if old != content:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    write_atomically(path, content)
                    changed = True
                if site.workspace:
                    git_exclude.add(site.workspace, path)
        except OSError as error:
            notes.append(f"The hooks work, but {for_people(path)} could not be written: {error.strerror}.")
    return replace(so_far, changed=changed, notes=notes)


def uninstall(site: Site) -> bool:
    """Returns whether that changed anything. A file that a person has edited stays."""
    changed = False
    for name in (_COMMAND, _SKILL):
        path = _folder(site) / name
        if site.workspace:
            git_exclude.remove(site.workspace, path)
        if path.is_file() and is_as_we_wrote_it(path.read_bytes()):
            path.unlink()
            changed = True
            with suppress(OSError):
                for folder in Path(name).parents[:-1]:
                    (_folder(site) / folder).rmdir()
    return changed

"""Aider. It has no hooks, so adapters/aider_launcher.py wraps its methods and sends generic events."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

from rollback_hooks.base.errors import NotFoundError
from rollback_hooks.base.model.events import Event
from rollback_hooks.base.model.home_files import HomeFiles, inside
from rollback_hooks.base.model.host import Installation, Probe, Site
from rollback_hooks.base.system.own_command import hook_command
from rollback_hooks.base.system.shipped import shipped
from rollback_hooks.hosts.generic import Generic

# The second form is what pip and uv write when the interpreter's path is long, or has a space.
_INTERPRETER = re.compile(rb"""#!/bin/sh\n'''exec' (.+?) "\$0"|#! ?(.*(?:python|pypy).*)""")


class Aider(Generic):
    name = "aider"
    program = "aider"
    has_hooks = False
    history_files = (".aider.chat.history", ".aider.input.history", ".aider.llm.history", ".aider.tags.cache")

    def _home_files(self) -> list[HomeFiles]:
        return inside(Path.home(), ".aider.conf.yml .aider.model.*", "save")

    @property
    def advice(self) -> str:
        return "It has no hooks. Start it as `rollback-hooks aider`."

    def install(self, site: Site) -> Installation:
        return Installation(self.name, False, [], [self.advice])

    def probe(self, site: Site, event: Event) -> Probe | None:
        """Return the launcher in Aider's own interpreter. It wraps Aider, and sends one event instead of running it."""
        if not self.is_found():
            return None
        return Probe(
            launch_command(site, [], is_a_probe=True),
            {"event": event.kind, "session_id": event.session_id, "command": event.command},
            warnings=["It is protected only when you start it as `rollback-hooks aider`."],
            remedy="Check that `aider --version` runs.",
        )


def launch_command(site: Site, arguments: list[str], *, is_a_probe: bool = False) -> list[str]:
    """Return the command that runs the user's own Aider, with our launcher inside its own interpreter."""
    program = shutil.which("aider")
    if program is None:
        raise NotFoundError("Aider is not on the PATH. Install it, or activate the environment that has it.")
    ours = [sys.executable, "-EPm", "rollback_hooks", *(["--store", str(site.store)] if site.store else [])]
    setup = {"hook": hook_command("aider", site.store), "command": ours, "program": program, "is_a_probe": is_a_probe}
    return [*_interpreter_of(Path(program)), f"{shipped('adapters')}/aider_launcher.py", json.dumps(setup), *arguments]


def _interpreter_of(script: Path) -> list[str]:
    """Return the command of the interpreter that runs the script.

    If this guesses wrong, the launcher finds no Aider to import, and falls back to `run`.
    """
    with open(script, "rb") as file:
        found = _INTERPRETER.match(file.read(4096))
    if found and found[1]:
        return shlex.split(os.fsdecode(found[1]))
    if found:
        line = os.fsdecode(found[2]).strip()
        return [line] if os.path.exists(line) else line.split()
    # A version manager's shim has one for the interpreter beside it.
    return [shutil.which("python", path=script.parent) or sys.executable]

"""The command that a host runs for each event."""

import os
import shlex
import sys

from rollback_hooks.base.system import locations
from rollback_hooks.base.system.files import write_atomically


def for_a_shell(command: list[str]) -> str:
    """Return the command as a shell line that exits 1 on any failure.

    A shell exits 127 once the interpreter is gone, and some hosts block the tool on any code above 1.
    """
    return f"{shlex.join(command)} || exit 1"


def as_one_command(line: str) -> str:
    """Return `line` as a group, so that all of it gets the event that Cursor's CLI appends as a here-document."""
    return f"{{ {line}; }}"


def place_launcher() -> None:
    """Write the launcher by which the skill's scripts and the plugins find us if we are not on the agent's PATH."""
    script = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -EPm rollback_hooks "$@"\n'
    write_atomically(locations.private_folder("bin") / "rollback-hooks", os.fsencode(script), 0o700)

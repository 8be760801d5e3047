"""The package's entry points, which return a command's effects."""

import os
from pathlib import Path

from rollback_hooks.base.model.effects import CommandEffects, Effects
from rollback_hooks.shell.interpreter import ShellReader


def read_command(command: str, folder: str) -> Effects:
    """Return the effects of a command that runs in `folder`, which must be absolute.

    This reads the disk to expand globs, and to tell folders from files.
    """
    return ShellReader(os.path.normpath(folder), str(Path.home())).read(command)


def command_effects(command: str, cwd: str | os.PathLike[str]) -> CommandEffects:
    """Return what a bash command would visibly do if it ran in `cwd`. No part of it is run."""
    return read_command(command, os.path.abspath(cwd)).to_public()

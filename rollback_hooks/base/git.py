"""The only place that starts git."""

import os
import shutil
import subprocess
from pathlib import Path

from rollback_hooks.base.errors import GitError

# Set inside a git hook, these would aim our commands at some other repository.
_REDIRECTIONS = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
)


def _command(folder: str | Path, arguments: tuple[str, ...]) -> list[str]:
    program = shutil.which("git")
    if program is None:
        raise GitError("This needs git, which is not on the PATH. Install git, then try again.")
    unset = [word for name in _REDIRECTIONS for word in ("-u", name)]
    return ["/usr/bin/env", *unset, "LC_ALL=C", program, "-C", os.fspath(folder), *arguments]


def _failure(arguments: tuple[str, ...], output: str) -> GitError:
    return GitError(f"git {arguments[0]} failed: {' '.join(output.split())}")


def ask(folder: str | Path, *arguments: str) -> bytes:
    """A read-only question from a hook, which cannot wait for GitPython's import."""
    command = _command(folder, ("--no-optional-locks", "-c", "core.fsmonitor=false", *arguments))
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode:
        raise _failure(arguments, os.fsdecode(done.stderr))
    return done.stdout

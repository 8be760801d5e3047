"""The command lines with which a shell or a host starts rollback-hooks."""

import os
import shutil
import sys
from pathlib import Path

from rollback_hooks.base.system.shipped import shipped

NAME = "rollback-hooks"

# `python missing.py` exits 2, which blocks the agent's tool. Whatever is missing here, the exit code is 1.
_BOOTSTRAP = """import sys;sys.path.insert(0,sys.argv.pop(1))
try:from rollback_shim import main
except ImportError:import os;os.execv(sys.executable,[sys.executable,'-EPm','rollback_hooks','hook',*sys.argv[1:]])
main()"""


def in_any_shell() -> list[str]:
    """Return a command that starts rollback-hooks whatever the PATH is.

    Some hosts run commands in a login shell, which does not keep the PATH that their hooks have.
    """
    program = shutil.which(NAME, path=os.path.dirname(sys.executable)) or shutil.which(NAME)
    return [os.path.abspath(program)] if program else [sys.executable, "-m", "rollback_hooks"]


def for_store(store_folder: Path | None) -> list[str]:
    """Return `in_any_shell`, with the --store that an install was given."""
    return [*in_any_shell(), *(["--store", str(store_folder)] if store_folder else [])]


def in_this_shell() -> list[str]:
    """Return a command that starts rollback-hooks in a shell that has the PATH of this process."""
    return [NAME] if shutil.which(NAME) else in_any_shell()


def hook_command(host: str, store_folder: Path | None) -> list[str]:
    store = ["--store", str(store_folder)] if store_folder else []
    return [sys.executable, "-I", "-S", "-c", _BOOTSTRAP, shipped("adapters"), host, *store]

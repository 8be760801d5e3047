"""The words with which a shell starts us."""

import os
import shutil
import sys

NAME = "rollback-hooks"


def in_any_shell() -> list[str]:
    """Some hosts run commands in a login shell, which does not keep the PATH that their hooks have."""
    program = shutil.which(NAME, path=os.path.dirname(sys.executable)) or shutil.which(NAME)
    return [os.path.abspath(program)] if program else [sys.executable, "-m", "rollback_hooks"]


def in_this_shell() -> list[str]:
    """For a shell that has the PATH of this process."""
    return [NAME] if shutil.which(NAME) else in_any_shell()

"""The paths that one repository tracks."""

import bisect
import os
from pathlib import Path

from rollback_hooks.base.system import git


class TrackedPaths:
    """Paths are relative to the top level. Making one starts git, and raises GitError if git will not say."""

    def __init__(self, top: Path) -> None:
        self._paths = git.ask(top, "ls-files", "-z").split(b"\0")[:-1]

    def has(self, path: str) -> bool:
        """Whether this file is tracked, or anything in this folder."""
        wanted = os.fsencode(path)
        at = bisect.bisect_left(self._paths, wanted)
        return self._paths[at : at + 1] == [wanted] or bool(self.below(path))

    def below(self, folder: str) -> list[bytes]:
        name = os.fsencode(folder)
        # "0" is the character after "/".
        return self._paths[bisect.bisect_left(self._paths, name + b"/") : bisect.bisect_left(self._paths, name + b"0")]

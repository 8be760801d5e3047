"""The reasons to doubt that a part of a command destroys anything.

The files of such a part are saved first, but the call is never denied for it.
"""

import os
from dataclasses import dataclass, field

from rollback_hooks.base.system.paths import is_within

IN_DOUBT = "[in doubt]"
"""The name of a shell variable that marks a path through the command as unlikely, given what is on disk now."""

_FILE_TESTS = {"-e": os.path.exists, "-f": os.path.isfile, "-d": os.path.isdir, "-s": os.path.exists}


@dataclass(slots=True)
class Safeguards:
    """What earlier parts of a command have done to keep content."""

    copied: list[str] = field(default_factory=list)
    has_staged_all: bool = False
    committed: tuple[str, ...] = ()
    """The kinds of file, "tracked" or "untracked", that a commit has included."""
    has_kept_commits: bool = False

    def cover(self, path: str, among: str) -> bool:
        return among in self.committed or any(is_within(path, source) for source in self.copied)


def result_of_file_test(words: list[str], folder: str) -> bool | None:
    """Return what `test` would say of a file as the disk is now, or None for any other test."""
    if words[:1] == ["!"]:
        result = result_of_file_test(words[1:3], folder) if len(words) == 3 else None
        return None if result is None else not result
    if len(words) != 2 or words[0] not in _FILE_TESTS or not (path := os.path.join(folder, words[1])).isprintable():
        return None
    return _FILE_TESTS[words[0]](path)

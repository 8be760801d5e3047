"""What makes it doubtful that a part of a command destroys anything. Such a part is saved for, and never denied."""

import os
from dataclasses import dataclass, field

from rollback_hooks.base.system.paths import is_within

IN_DOUBT = "[in doubt]"
"""Among the shell's variables, this marks a way through the command that the disk speaks against."""

_FILE_TESTS = {"-e": os.path.exists, "-f": os.path.isfile, "-d": os.path.isdir, "-s": os.path.exists}


@dataclass(slots=True)
class Safeguards:
    """What earlier parts of a command have done to keep content."""

    copied: list[str] = field(default_factory=list)
    has_staged_all: bool = False
    committed: tuple[str, ...] = ()
    """Which of git's kinds of file a commit has taken."""
    has_kept_commits: bool = False

    def cover(self, path: str, among: str) -> bool:
        return among in self.committed or any(is_within(path, each) for each in self.copied)


def result_of_file_test(words: list[str], folder: str) -> bool | None:
    """What `test` would say of a file as the disk is now. None for any other test."""
    if words[:1] == ["!"]:
        result = result_of_file_test(words[1:3], folder) if len(words) == 3 else None
        return None if result is None else not result
    if len(words) != 2 or words[0] not in _FILE_TESTS or not (path := os.path.join(folder, words[1])).isprintable():
        return None
    return _FILE_TESTS[words[0]](path)

"""What reading a command finds out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal, NamedTuple

How = Literal["create", "edit", "rewrite", "overwrite", "move", "remove"]
"""`create` leaves alone what is there already, as mkdir does. `edit` keeps the old content, and `rewrite` may not."""

Among = Literal["all", "some", "tracked", "untracked", "untracked or ignored", "git"]
"""Which files of a folder are meant. "git" is the repository around the folder, and none of its files."""


@dataclass(frozen=True, slots=True)
class Touch:
    """One visible change to a file or folder. `path` is absolute."""

    path: str
    how: How
    among: Among = "all"
    name: str = "*"
    """Only the files and folders below `path` whose names match this pattern are meant."""
    run: int | None = field(default=None, compare=False)
    """Which of the command's runs makes the change. None for a redirection."""

    @property
    def destroys(self) -> bool:
        return self.how in ("rewrite", "overwrite", "remove")

    def may_reach(self, path: str) -> bool:
        """Whether the file or folder at this absolute path may be among those that are meant."""
        if path == self.path:
            return self.name == "*"
        prefix = self.path.rstrip("/") + "/"
        return path.startswith(prefix) and any(fnmatchcase(part, self.name) for part in path[len(prefix) :].split("/"))


RunKind = Literal["routine", "visible", "drops commits", "opaque"]
"""A routine run is a formatter's, a test runner's or a stash's. A visible one does no more than its touches."""


class Run(NamedTuple):
    """One run of a program that does more than look, without the wrappers around it."""

    title: str
    """What a person would call it: "git clean", "rm", "cleanup.sh"."""
    kind: RunKind
    words: tuple[str, ...]
    """The same however the command is spelt. Each operand is given as an absolute path, whether it is one or not."""


class Choice(NamedTuple):
    """A touch says which files of a folder a program may take. This says which it takes for certain."""

    folder: str
    takes: Callable[[str], bool]
    is_printed: bool = False
    """Whether the program only prints them, for another to take."""


class RefMove(NamedTuple):
    """A git command that may leave commits behind. `target` is None if it deletes the ref."""

    folder: str
    ref: str
    target: str | None
    is_safeguarded: bool = False
    """Whether an earlier part of the command may have put those commits' work somewhere else."""


@dataclass(frozen=True, slots=True)
class CommandEffects:
    """What a shell command visibly does. A folder stands for any of the files in it.

    If `opaque`, some part of the command may do more, as a test runner or a script can.
    """

    only_looks: bool
    writes: list[Path]
    removes: list[Path]
    opaque: bool


@dataclass(slots=True)
class Effects:
    """All that is known of one tool call's effects."""

    touches: list[Touch] = field(default_factory=list)
    opaque_in: set[str] = field(default_factory=set)
    """The folders in which an opaque part runs."""
    mentions: set[str] = field(default_factory=set)
    """The arguments of all programs as absolute paths. Most of them are no files."""
    opaque_mentions: set[str] = field(default_factory=set)
    """The same, of the opaque programs alone."""
    runs_of_ours: list[list[str]] = field(default_factory=list)
    """The arguments of each run of rollback-hooks itself."""
    does_more_than_run_ours: bool = False
    has_a_background_part: bool = False
    runs: list[Run] = field(default_factory=list)
    choices: list[Choice] = field(default_factory=list)
    ref_moves: list[RefMove] = field(default_factory=list)
    doubtful: dict[Touch, bool] = field(default_factory=dict)
    """For a touch that destroys, whether each part of the command that makes it is in doubt."""

    @property
    def is_opaque(self) -> bool:
        return bool(self.opaque_in)

    @property
    def only_looks(self) -> bool:
        return not self.touches and not self.opaque_in

    def surely_reaches(self, touch: Touch, path: str) -> bool:
        """Like `Touch.may_reach`, but false in doubt. Whether git tracks or ignores the file is not considered."""
        choices = [each for each in self.choices if each.folder == touch.path]
        if touch.among == "all" or (touch.among != "some" and not choices):
            return touch.may_reach(path)
        return touch.may_reach(path) and any(each.takes(path) for each in choices)

    def to_public(self) -> CommandEffects:
        writes = [Path(each.path) for each in self.touches if each.how not in ("move", "remove")]
        removes = [Path(each.path) for each in self.touches if each.how in ("move", "remove")]
        return CommandEffects(self.only_looks, [*dict.fromkeys(writes)], [*dict.fromkeys(removes)], self.is_opaque)

"""The records that describe what a command does, as far as its text shows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal, NamedTuple

How = Literal["create", "edit", "rewrite", "overwrite", "move", "remove"]
"""The kind of a change.

`create` leaves alone what exists already, as mkdir does. `edit` keeps the old content, and `rewrite` may not.
"""

Among = Literal["all", "some", "tracked", "untracked", "untracked or ignored", "git"]
"""Which files of a folder a change affects. "git" means the repository around the folder, and none of its files."""


@dataclass(frozen=True, slots=True)
class Touch:
    """One visible change to a file or folder. `path` is absolute."""

    path: str
    how: How
    among: Among = "all"
    name: str = "*"
    """A pattern that limits the change to the files and folders below `path` whose names match it."""
    run: int | None = field(default=None, compare=False)
    """The index of the run that makes the change, or None for a redirection."""

    @property
    def destroys(self) -> bool:
        return self.how in ("rewrite", "overwrite", "remove")

    @property
    def surely_destroys(self) -> bool:
        """Whether some content is sure to go. A change to only some files of a folder may find none to overwrite."""
        return self.how == "remove" or (self.destroys and self.among == "all")

    def may_reach(self, path: str) -> bool:
        """Return whether the change may affect the file or folder at this absolute path."""
        if path == self.path:
            return self.name == "*"
        prefix = self.path.rstrip("/") + "/"
        return path.startswith(prefix) and any(fnmatchcase(part, self.name) for part in path[len(prefix) :].split("/"))


RunKind = Literal["routine", "visible", "drops commits", "opaque"]
"""The kind of a run.

A "routine" run is that of a formatter, a test runner or a stash. A "visible" run does no more than its touches.
"""


class Run(NamedTuple):
    """One run of a program that does more than look, without the wrappers around it."""

    title: str
    """The name that a person would use, such as "git clean", "rm" or "cleanup.sh"."""
    kind: RunKind
    words: tuple[str, ...]
    """The run's words, in a form that does not depend on how the command is spelt.

    Each operand is given as an absolute path, even if it is not a path.
    """


class Choice(NamedTuple):
    """The files of a folder that a program selects for certain. A touch only says which ones it may select."""

    folder: str
    takes: Callable[[str], bool]
    is_printed: bool = False
    """Whether the program only prints the paths, for another program to act on."""


class RefMove(NamedTuple):
    """A git command that may leave commits behind. `target` is None if it deletes the ref."""

    folder: str
    ref: str
    target: str | None
    is_safeguarded: bool = False
    """Whether an earlier part of the command may have put those commits' work somewhere else."""


class OpaqueRun(NamedTuple):
    """What an opaque program was given. Any of it may name a path."""

    folder: str
    arguments: tuple[str, ...]
    input: str
    script: str | None
    """The file that it runs, if that can be told."""


class DatabaseReset(NamedTuple):
    kind: str
    """It is "postgres" or "other" for a server's client, and "project" for a framework's task."""
    words: tuple[str, ...]
    """The program and its arguments, with an ellipsis for what only running the command would tell."""
    url: str
    """The DATABASE_URL that the command itself sets, or ""."""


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
    """The arguments of all programs, as absolute paths. Most of them do not name a file."""
    opaque_mentions: set[str] = field(default_factory=set)
    """The `mentions` that come from opaque programs."""
    opaque_runs: list[OpaqueRun] = field(default_factory=list)
    erasures: list[str] = field(default_factory=list)
    """Phrases for what the call would destroy that no checkpoint could hold, such as a disk."""
    database_resets: list[DatabaseReset] = field(default_factory=list)
    runs_of_ours: list[list[str]] = field(default_factory=list)
    """The arguments of each run of rollback-hooks itself."""
    does_more_than_run_ours: bool = False
    has_a_background_part: bool = False
    runs: list[Run] = field(default_factory=list)
    choices: list[Choice] = field(default_factory=list)
    ref_moves: list[RefMove] = field(default_factory=list)
    doubtful: dict[Touch, bool] = field(default_factory=dict)
    """For each destructive touch, whether every part of the command that makes it is uncertain."""

    @property
    def is_opaque(self) -> bool:
        return bool(self.opaque_in)

    @property
    def only_looks(self) -> bool:
        return not self.touches and not self.opaque_in

    def surely_reaches(self, touch: Touch, path: str) -> bool:
        """Return whether the touch is certain to affect this path, apart from whether git tracks or ignores it."""
        choices = [choice for choice in self.choices if choice.folder == touch.path]
        if touch.among == "all" or (touch.among != "some" and not choices):
            return touch.may_reach(path)
        return touch.may_reach(path) and any(choice.takes(path) for choice in choices)

    def to_public(self) -> CommandEffects:
        writes = [Path(touch.path) for touch in self.touches if touch.how not in ("move", "remove")]
        removes = [Path(touch.path) for touch in self.touches if touch.how in ("move", "remove")]
        return CommandEffects(self.only_looks, [*dict.fromkeys(writes)], [*dict.fromkeys(removes)], self.is_opaque)

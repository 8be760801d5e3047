"""The records that describe a repository's refs, and the changes to a repository."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

STASH = "refs/stash"
REMOTES = "refs/remotes/"
WHOLE_REPOSITORY = "repository"
"""The name of the GitChange that brings back a whole repository."""


@dataclass(frozen=True, slots=True)
class GitChange:
    """What `--git` does to one ref or file. `repository` is a .git folder; the name "repository" is all of it."""

    repository: str
    name: str
    old: str | None
    new: str | None
    message: str | None = None
    """The message of a stash."""


class RefState(NamedTuple):
    """The refs and stashes of one repository at one moment."""

    refs: dict[str, str]
    """The target of each ref, including HEAD and the refs of an operation that is under way."""
    stashes: dict[str, str]
    """The message of each stash by its commit, newest first."""


@dataclass(slots=True)
class RefDelta:
    """The difference between two RefStates."""

    refs: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)
    """The old and the new target of each ref that differs. None stands for a ref that does not exist."""
    stashes_dropped: dict[str, str] = field(default_factory=dict)
    stashes_made: dict[str, str] = field(default_factory=dict)

    @classmethod
    def between(cls, old: RefState, new: RefState) -> Self:
        targets = {name: (old.refs.get(name), new.refs.get(name)) for name in new.refs | old.refs}
        return cls(
            {name: (was, became) for name, (was, became) in targets.items() if was != became},
            {commit: message for commit, message in old.stashes.items() if commit not in new.stashes},
            {commit: message for commit, message in new.stashes.items() if commit not in old.stashes},
        )


def describe_git_change(change: GitChange) -> str:
    """Return a phrase for what the calls did, given the change that would reverse it."""
    name = change.name.removeprefix("refs/heads/").replace("refs/tags/", "the tag ")
    if change.name == STASH:
        return "a stash was made" if change.old else "a stash was dropped"
    if change.name == WHOLE_REPOSITORY:
        return f"{change.repository} was deleted"
    if change.name == "HEAD":
        return f"HEAD was switched to {(change.old or '').removeprefix('refs/heads/')[:40]}"
    if change.old and change.new:
        return f"{name} moved from {change.new[:7]} to {change.old[:7]}"
    if change.old or change.new:
        return f"{name} was made" if change.old else f"{name} was deleted"
    if change.name == "lfs":
        return "unpushed Git LFS objects were deleted"
    return "files were staged or unstaged" if change.name == "index" else f"{name} changed"

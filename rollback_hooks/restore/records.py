"""What a restore is asked for, and what it plans."""

from dataclasses import dataclass, field

from rollback_hooks.base.errors import Conflict, RefusedError, UsageError
from rollback_hooks.records import Call
from rollback_hooks.snapshot.changes import Change
from rollback_hooks.snapshot.notes import Skipped
from rollback_hooks.store.calls import CallRow
from rollback_hooks.store.checkpoints import CheckpointRow
from rollback_hooks.store.trees import Delta

LONGEST_ANSWER = 2000


@dataclass(frozen=True, slots=True)
class Explanation:
    """What broke, why, and the principle that it tested. `prompted`: a person caught it, not the agent."""

    what: str
    why: str
    principle: str
    prompted: bool = False

    def __post_init__(self) -> None:
        answers = {"what": self.what, "why": self.why, "principle": self.principle}
        if missing := [name for name, answer in answers.items() if not answer.strip()]:
            raise RefusedError(
                f"An explanation needs what broke, why, and the principle it tested. Add: {', '.join(missing)}."
            )
        if long := [name for name, answer in answers.items() if len(answer) > LONGEST_ANSWER]:
            raise UsageError(f"An answer may have {LONGEST_ANSWER:,} characters. Shorten: {', '.join(long)}.")


@dataclass(frozen=True, slots=True)
class GitChange:
    """What `--git` does to one ref or file. `repository` is a .git folder; the name "repository" is all of it."""

    repository: str
    name: str
    old: str | None
    new: str | None
    message: str | None = None
    """A stash's."""


@dataclass(slots=True)
class Goal:
    """Where a command wants the workspace to go, before the planner takes out what would lose something."""

    kind: str
    deltas: list[Delta]
    checkpoint: CheckpointRow | None
    """The checkpoint whose files come back; None if they come from git, or there is nothing to take back."""
    name: str = ""
    """What the goal is called, if not by that checkpoint's id."""
    within: list[str] | None = None
    """The paths that should end up as in `checkpoint`; None if only some edits are taken back."""
    place: int | None = None
    """Where `undo` goes on from afterwards, if this moves it."""
    calls: list[CallRow] | None = None
    """The calls that are taken back, where the goal itself knows."""
    reverses: int | None = None
    """The restore that this one takes back."""
    subject: str | None = None
    conflicts: list[Conflict] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    @property
    def target(self) -> str:
        return self.name or (self.checkpoint.id if self.checkpoint else "")

    @property
    def since(self) -> int:
        return self.checkpoint.seq if self.checkpoint else 0


@dataclass(frozen=True, slots=True)
class RestorePlan:
    """All that a restore will do. The preview and the real run are made from the same one."""

    kind: str
    target: str
    changes: list[Change]
    kept: list[str]
    """New files that stay, because git ignores them or the target passed over them."""
    skipped: list[Skipped]
    conflicts: list[Conflict]
    warnings: list[str]
    calls: list[Call]
    """The tool calls whose work goes back, newest first."""
    explanation: Explanation | None
    requested_by: str | None
    """The agent that runs this restore through its shell; None for a person."""
    subject: str | None = None
    """The call, turn, session, operation or restore that is taken back, if it is not all since `target`."""
    git: list[GitChange] = field(default_factory=list)
    deltas: list[Delta] = field(repr=False, default_factory=list)

    @property
    def is_empty(self) -> bool:
        return not self.changes and not self.git

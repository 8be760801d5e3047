"""A restore's own records: what it is asked for, and what it will do."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from rollback_hooks.base.errors import Conflict
from rollback_hooks.restore.git.plan import GitPlan
from rollback_hooks.restore.hunks import Hunk
from rollback_hooks.restore.results import Explanation, RestorePlan
from rollback_hooks.workspace.scan.changes import Change
from rollback_hooks.workspace.scan.notes import Skipped
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.store.checkpoints import CheckpointRow
from rollback_hooks.workspace.store.restores import Origin
from rollback_hooks.workspace.store.trees import Delta
from rollback_hooks.workspace.store.turns import SessionKey
from rollback_hooks.workspace.workspace import Workspace


@dataclass(frozen=True, slots=True)
class RestoreOptions:
    """How to restore, whatever the goal. docs/library.md explains each."""

    explanation: Explanation | None = None
    clean: bool = False
    force: bool = False
    dry_run: bool = False
    confirm: Callable[[RestorePlan], bool] | None = None
    commit: bool = False
    git: bool = False
    only: Sequence[str | os.PathLike[str]] = ()
    skip_conflicts: bool = False
    reason: str | Callable[[], str] | None = None
    no_fault: bool = False
    hunks: Sequence[Hunk] = ()
    """Of the files in `only` that have one of these, nothing else goes back. This and the next are not public."""
    session: SessionKey | None = None
    """The last work is looked for in this session alone."""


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
    lost_git: CheckpointRow | None = None
    """Where the work removed the whole root, the checkpoint from which its .git comes back too."""
    subject: str | None = None
    conflicts: list[Conflict] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    is_of_latest_changes: bool = False
    """Whether each path goes back by one change, so that doing it again goes further."""
    # The rest is only for an agent's work.
    origin: Origin | None = None
    git: GitPlan | None = None
    is_partial: bool = False
    uncertain: set[str] = field(default_factory=set)
    lost: list[Skipped] = field(default_factory=list)
    obstacles: list[str] = field(default_factory=list)
    """Warnings about what stays of the work. If nothing else would change, they are the reasons for a refusal."""
    branch_to_be_on: str | None = None
    git_can_switch_back: bool = False
    passing_remarks: list[str] = field(default_factory=list)
    """Warnings that quote a prompt. They are shown, but not journaled, where no purge would reach them."""
    unseen_effects: list[str] = field(default_factory=list)
    """Sentences about what the work ran. If nothing would change, they too are reasons for a refusal."""

    @property
    def target(self) -> str:
        return self.name or (self.checkpoint.id if self.checkpoint else "")

    @property
    def is_of_an_agent_s_work(self) -> bool:
        return self.kind.startswith("undo-")

    @property
    def since(self) -> int:
        return self.checkpoint.seq if self.checkpoint else 0


GoalFinder = Callable[[State], Goal]
"""Works out a goal from the present state. It is called under the lock, and again if the plan has to be made anew."""


@dataclass(frozen=True, slots=True)
class Part:
    """One root's part of a restore."""

    workspace: Workspace
    find_goal: GoalFinder
    git: bool | None = None
    """Takes the place of the option of that name."""


@dataclass(slots=True)
class Plan:
    """All that a restore will do: its goal, less whatever would lose something."""

    goal: Goal
    state: State
    deltas: list[Delta]
    changes: list[Change]
    """The deltas as people count them."""
    kept: list[str]
    skipped: list[Skipped]
    conflicts: list[Conflict]
    warnings: list[str]
    git: GitPlan = field(default_factory=GitPlan)
    calls: list[CallRow] = field(default_factory=list)
    asked_by: SessionKey | None = None
    """The session that runs this restore through its shell."""


Plans = list[tuple[Workspace, Plan]]


def asking_session(plans: Plans) -> SessionKey | None:
    return next((plan.asked_by for _, plan in plans if plan.asked_by), None)

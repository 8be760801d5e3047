"""A restore's own records: what it is asked for, and what it will do."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from rollback_hooks.base.errors import Conflict
from rollback_hooks.base.model.databases import DatabaseChange, TableChange
from rollback_hooks.restore.git.plan import GitPlan
from rollback_hooks.restore.hunks import Hunk
from rollback_hooks.restore.results import Explanation, RestorePlan
from rollback_hooks.workspace.databases.tables import Tables
from rollback_hooks.workspace.scan.changes import Change
from rollback_hooks.workspace.scan.loose import NO_PATHS, Scope
from rollback_hooks.workspace.scan.notes import Skipped
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store.calls import CallRow, Unit
from rollback_hooks.workspace.store.checkpoints import CheckpointRow
from rollback_hooks.workspace.store.restores import Origin
from rollback_hooks.workspace.store.trees import Delta, Entry
from rollback_hooks.workspace.store.turns import SessionKey
from rollback_hooks.workspace.workspace import Workspace

RestoreKind = Literal["revert", "undo", "redo", "op-revert", "undo-call", "undo-turn", "undo-session", "undo-since"]
WORK_KINDS: dict[Unit, RestoreKind] = {"call": "undo-call", "turn": "undo-turn", "session": "undo-session"}


@dataclass(frozen=True, slots=True)
class RestoreOptions:
    """The options that apply to any goal. docs/library.md explains the public ones."""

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
    databases: bool | Callable[[str], bool] = False
    hunks: Sequence[Hunk] = ()
    """The only hunks to take back in the files of `only` that they belong to. This option is not public."""
    keeps_uncertain: bool = False
    """Whether the changes stay whose author is uncertain. This option is not public."""
    chat: frozenset[SessionKey] = frozenset()
    """The sessions of the chat in which to look for the last work. This option is not public."""


@dataclass(slots=True)
class WorkFindings:
    """The part of a goal that applies only if it takes back an agent's call, turn or session."""

    origin: Origin | None = None
    is_partial: bool = False
    """Whether only some files or hunks of the work were asked for."""
    uncertain: set[str] = field(default_factory=set)
    """The paths that someone else may have changed while the work ran."""
    lost: list[Skipped] = field(default_factory=list)
    """What the work removed or overwrote, and no checkpoint holds."""
    obstacles: list[str] = field(default_factory=list)
    """Warnings about the parts of the work that stay. If nothing would change, they are the reasons for a refusal."""
    unseen_effects: list[str] = field(default_factory=list)
    """Sentences about what the work ran, for the same refusal. They quote commands, so they are never journaled."""
    programs: list[str] = field(default_factory=list)
    """Sentences about the programs that may have done more. They end the warnings, and are not journaled either."""
    earlier_logs: list[tuple[str, Entry]] = field(default_factory=list)
    """The log files from which the work has taken text, each with its version from before that."""
    git: GitPlan | None = None
    """With --git, the plan that takes back the work's changes in git."""
    left_in_git: set[str] = field(default_factory=set)
    """Without --git, the names of the work's changes in git, which stay."""
    lost_git: CheckpointRow | None = None
    """If the work removed the whole root, the checkpoint from which its .git comes back too."""
    required_branch: str | None = None
    """The branch that must be checked out for the old files to come back."""


@dataclass(frozen=True, slots=True)
class DatabaseGoal:
    """A database that should be as `copy` has it, with these `tables`."""

    name: str
    copy: bytes | None
    tables: Tables
    command: str
    """The command that puts it back over any later writes."""
    later_writes: Callable[[Tables], list[TableChange]] = lambda _: []
    """Returns the writes that the restore is not aimed at, given the present tables."""
    is_routine: Callable[[list[TableChange]], bool] = lambda _: False
    """Returns whether the database may stay without being apart from the code, given the later writes."""
    calls: list[int] = field(default_factory=list)
    doubt: str | None = None
    """A warning for when it does go back."""
    is_named: bool = False
    """Whether it was written as a file that a command names, so that --force overrides later writes too."""


@dataclass(frozen=True, slots=True)
class PlannedDatabase:
    change: DatabaseChange
    calls: list[int]
    now: Tables
    wanted: Tables
    copy: bytes | None
    """The copy to load. It is None for a closed SQLite file, which is among the plan's deltas."""
    is_agreed: bool


@dataclass(slots=True)
class Goal:
    """The changes that a command asks for, before the planner takes out those that would lose something."""

    kind: RestoreKind
    deltas: list[Delta]
    checkpoint: CheckpointRow | None
    """The checkpoint whose files come back. It is None if they come from git, or there is nothing to take back."""
    name: str = ""
    """The goal's name, if that is not the checkpoint's id."""
    within: list[str] | None = None
    """The paths that should end up as in `checkpoint`. It is None if only some edits are taken back."""
    place: int | None = None
    """The checkpoint from which the next `undo` starts, if this restore changes that."""
    calls: list[CallRow] | None = None
    """The calls that are taken back. If it is None, the planner finds them from the deltas."""
    reverses: int | None = None
    """The restore that this one takes back."""
    subject: str | None = None
    conflicts: list[Conflict] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unjournaled_warnings: list[str] = field(default_factory=list)
    """Warnings that quote a prompt or a command. They are only shown, since a purge does not reach the journal."""
    skipped: list[Skipped] = field(default_factory=list)
    is_of_latest_changes: bool = False
    """Whether each path goes back by one change, so that running the command again goes further back."""
    work: WorkFindings = field(default_factory=WorkFindings)
    """The findings about the agent's work. They stay empty unless the goal takes back such work."""
    databases: list[DatabaseGoal] = field(default_factory=list)
    database_questions: list[str] = field(default_factory=list)
    """For each database that stays because of later writes, a sentence about what going back would discard."""

    @property
    def target(self) -> str:
        return self.name or (self.checkpoint.id if self.checkpoint else "")

    @property
    def undoes_agent_work(self) -> bool:
        return self.kind.startswith("undo-")

    @property
    def since(self) -> int:
        return self.checkpoint.seq if self.checkpoint else 0


GoalFinder = Callable[[State], Goal]
"""A function from the present state to a goal. It is called under the lock, each time that a plan is made."""


@dataclass(frozen=True, slots=True)
class Part:
    """One root's part of a restore."""

    workspace: Workspace
    find_goal: GoalFinder
    git: bool | None = None
    """The value of `RestoreOptions.git` for this root, or None to use the one that was given."""
    scope: Scope = NO_PATHS
    concerns_known_paths: bool = False
    """Whether the history says which paths may change, so that no other path has to be looked at afresh."""


@dataclass(slots=True)
class Plan:
    """All that a restore will do: its goal, less whatever would lose something."""

    goal: Goal
    state: State
    deltas: list[Delta]
    changes: list[Change]
    """The deltas that are shown to people."""
    kept: list[str]
    skipped: list[Skipped]
    conflicts: list[Conflict]
    warnings: list[str]
    git: GitPlan = field(default_factory=GitPlan)
    databases: list[PlannedDatabase] = field(default_factory=list)
    calls: list[CallRow] = field(default_factory=list)
    asked_by: SessionKey | None = None
    """The session that runs this restore through its shell."""


Plans = list[tuple[Workspace, Plan]]


def asking_session(plans: Plans) -> SessionKey | None:
    return next((plan.asked_by for _, plan in plans if plan.asked_by), None)

"""What the library's calls return."""

from dataclasses import dataclass, field
from typing import Literal

from rollback_hooks.base.errors import Conflict, RollbackError
from rollback_hooks.records import Call, Checkpoint
from rollback_hooks.regressions.entry import Regression
from rollback_hooks.restore.records import Explanation, GitChange, RestorePlan
from rollback_hooks.snapshot.changes import Change
from rollback_hooks.snapshot.notes import Skipped
from rollback_hooks.snapshot.record import Recorded


@dataclass(frozen=True, slots=True)
class FileInfo:
    """A file, a link or an empty folder. `mode` holds the permission bits."""

    type: Literal["file", "symlink", "directory"]
    sha256: str | None
    size: int
    mode: int
    target: str | None


Manifest = dict[str, FileInfo]


@dataclass(frozen=True, slots=True)
class CheckpointResult:
    """`created` is False if the latest checkpoint held this state already."""

    id: str
    created: bool
    skipped: list[Skipped]
    checkpoint: Checkpoint
    commit: str | None = None
    """HEAD's short hash, if a commit was asked for."""
    left_out: list[Skipped] = field(default_factory=list)
    """New files that the checkpoint holds, and the commit does not."""


def checkpoint_result(recorded: Recorded) -> CheckpointResult:
    return CheckpointResult(recorded.checkpoint.id, recorded.created, recorded.skipped, recorded.checkpoint.to_public())


@dataclass(frozen=True, slots=True)
class CheckpointDetail:
    checkpoint: Checkpoint
    files: Manifest
    skipped: list[Skipped]
    """All that it passed over, by policy or by necessity."""


@dataclass(slots=True)
class RestoreResult:
    """What a restore did, or in a dry run would do. It is partial if `skipped` is not empty."""

    kind: str
    target: str
    safety_checkpoint: str | None
    op_id: str | None
    changed: list[str]
    changes: list[Change]
    kept: list[str]
    skipped: list[Skipped]
    conflicts: list[Conflict]
    warnings: list[str]
    calls: list[Call] = field(repr=False)
    explanation: Explanation | None = field(repr=False)
    dry_run: bool = False
    subject: str | None = None
    git: list[GitChange] = field(default_factory=list)
    regression: Regression | None = None
    commit: str | None = None
    left_out: list[Skipped] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class RestoreFailure:
    target: str
    error: RollbackError
    explanation: Explanation | None
    plan: RestorePlan | None
    """None if the stored data was too damaged to plan from."""

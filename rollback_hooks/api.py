"""The public names, gathered from where they live. `rollback_hooks` hands them out."""

# ruff: noqa: F401
# mypy: implicit-reexport
from rollback_hooks.base.errors import (
    AmbiguousIdError,
    ConfigError,
    Conflict,
    ConflictError,
    GitError,
    NotFoundError,
    PreflightError,
    RefusedError,
    RollbackError,
    StoreError,
    UsageError,
    WorkspaceError,
)
from rollback_hooks.events import Decision, Event, Outcome
from rollback_hooks.hookspecs import hookimpl
from rollback_hooks.host import Host, Installation, Probe, Site
from rollback_hooks.library.results import CheckpointDetail, FileInfo, RestoreFailure, RestoreResult
from rollback_hooks.library.store import Store
from rollback_hooks.regressions.entry import Regression
from rollback_hooks.restore.records import Explanation, RestorePlan
from rollback_hooks.snapshot.changes import Change
from rollback_hooks.snapshot.notes import Skipped
from rollback_hooks.snapshot.record import CheckpointResult
from rollback_hooks.store.calls import Call
from rollback_hooks.store.checkpoints import Checkpoint
from rollback_hooks.store.operations import Operation

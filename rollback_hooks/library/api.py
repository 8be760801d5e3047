"""The public names, which `rollback_hooks` exports."""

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
from rollback_hooks.base.model.databases import DatabaseChange, TableChange
from rollback_hooks.base.model.effects import CommandEffects
from rollback_hooks.base.model.events import Decision, Event, Outcome
from rollback_hooks.base.model.host import Host, Installation, Probe, Site
from rollback_hooks.base.model.markers import hookimpl
from rollback_hooks.base.model.records import Call, Checkpoint, Operation
from rollback_hooks.base.strings import parse_duration
from rollback_hooks.history.git.changes import GitChange
from rollback_hooks.history.plugin_session import Session
from rollback_hooks.hosts.settings.settings_host import SettingsHost
from rollback_hooks.library.bisecting import Bisection
from rollback_hooks.library.databases import DatabaseStatus
from rollback_hooks.library.finding import Version
from rollback_hooks.library.helpers import compare_manifests, resolve_path, unified_diff
from rollback_hooks.library.results import CheckpointDetail, FileInfo, Manifest
from rollback_hooks.library.status import GitStatus, PathStatus, Status
from rollback_hooks.library.store import Store
from rollback_hooks.library.text.checkpoint_list import format_checkpoint_list
from rollback_hooks.library.text.history import format_diff_summary, format_op_log
from rollback_hooks.library.text.restores import format_revert_result
from rollback_hooks.library.turns import Turn
from rollback_hooks.restore.results import Explanation, RestoreFailure, RestorePlan, RestoreResult
from rollback_hooks.shell.reading import command_effects
from rollback_hooks.workspace.log.entry import Regression
from rollback_hooks.workspace.scan.changes import Change
from rollback_hooks.workspace.scan.notes import Skipped
from rollback_hooks.workspace.scan.record import CheckpointResult
from rollback_hooks.workspace.store.ids import make_checkpoint_id, validate_checkpoint_id
from rollback_hooks.workspace.upkeep.collect import Collected
from rollback_hooks.workspace.upkeep.integrity import Damage, Verification
from rollback_hooks.workspace.upkeep.purge import Purged

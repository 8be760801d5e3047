"""The undo button for coding agents, and their memory of what went wrong.

The names in `__all__` are the public interface. Every module below is private, and may change.
"""

import importlib

from rollback_hooks.base.system import windows

TYPE_CHECKING = False  # Importing `typing` for it would double the time of a hook.

__version__ = "0.3.0"

__all__ = [
    "AmbiguousIdError",
    "Bisection",
    "Call",
    "Change",
    "Checkpoint",
    "CheckpointDetail",
    "CheckpointResult",
    "Collected",
    "CommandEffects",
    "ConfigError",
    "Conflict",
    "ConflictError",
    "Damage",
    "DatabaseChange",
    "DatabaseStatus",
    "Decision",
    "Event",
    "Explanation",
    "FileInfo",
    "GitChange",
    "GitError",
    "GitStatus",
    "Host",
    "Installation",
    "Manifest",
    "NotFoundError",
    "Operation",
    "Outcome",
    "PathStatus",
    "PreflightError",
    "Probe",
    "Purged",
    "RefusedError",
    "Regression",
    "RestoreFailure",
    "RestorePlan",
    "RestoreResult",
    "RollbackError",
    "Session",
    "SettingsHost",
    "Site",
    "Skipped",
    "Status",
    "Store",
    "StoreError",
    "TableChange",
    "Turn",
    "UsageError",
    "Verification",
    "Version",
    "WorkspaceError",
    "command_effects",
    "compare_manifests",
    "format_checkpoint_list",
    "format_diff_summary",
    "format_op_log",
    "format_revert_result",
    "hookimpl",
    "make_checkpoint_id",
    "parse_duration",
    "resolve_path",
    "unified_diff",
    "validate_checkpoint_id",
]

if TYPE_CHECKING:
    from rollback_hooks.library.api import *
else:

    def __getattr__(name: str) -> object:
        # The names are imported late, so that importing the package costs nothing until it is used.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if windows.IS_NATIVE_WINDOWS:
            raise ImportError(windows.USE_WSL)
        return getattr(importlib.import_module("rollback_hooks.library.api"), name)

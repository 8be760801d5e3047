"""The undo button for coding agents, and their memory of what went wrong.

The names in `__all__` are the public interface. Every module below is private, and may change.
"""

import importlib

TYPE_CHECKING = False  # Importing `typing` for it would double the time of a hook.

__version__ = "0.1.0"

__all__ = [
    "AmbiguousIdError",
    "Call",
    "Change",
    "Checkpoint",
    "CheckpointDetail",
    "CheckpointResult",
    "ConfigError",
    "Conflict",
    "ConflictError",
    "Decision",
    "Event",
    "Explanation",
    "FileInfo",
    "GitError",
    "Host",
    "Installation",
    "NotFoundError",
    "Operation",
    "Outcome",
    "PreflightError",
    "Probe",
    "RefusedError",
    "Regression",
    "RestoreFailure",
    "RestorePlan",
    "RestoreResult",
    "RollbackError",
    "Site",
    "Skipped",
    "Store",
    "StoreError",
    "UsageError",
    "WorkspaceError",
    "hookimpl",
]

if TYPE_CHECKING:
    from rollback_hooks.api import *
else:

    def __getattr__(name: str) -> object:
        # Late, so that importing the package costs nothing until it is used.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module("rollback_hooks.api"), name)

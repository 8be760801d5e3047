"""Our own files in a workspace. A rollback must not take back the record of it, or its own wiring."""

import re

from rollback_hooks.base.system.paths import parents

LOG = "ops/continuous-improvement/regressions.md"
OLDER_LOG = "docs/ops/regressions.md"
ARCHIVE_NAME = "regression-archive.md"
SETTINGS = ".rollback/hooks.toml"
BATCHES = "ops/batches"
SKILL = "skills/rollback-hooks"
HOOK_MARK = "rollback_shim"
"""Every installed hook command holds this word."""
OUR_NAMES = (HOOK_MARK, "rollback-hooks", "rollback_hooks")
"""A hook that a third party's host has written in its own way holds one of these."""

LOG_FILES = frozenset(path for log in (LOG, OLDER_LOG) for path in (log, f"{next(parents(log))}/{ARCHIVE_NAME}"))
LOG_FOLDERS = frozenset(parents(LOG))
"""Those that we make. The older log is used only where it is there already, so a project's docs/ is its own."""

_HOST_SETTINGS = re.compile(r"\.[^/]+/(?:hooks/)?[^/]*(?:settings|hooks)[^/]*\.json")


_OF_A_BATCH = re.compile(rf"{BATCHES}/[^/]+/(?:manifest\.md|logs/\.gitignore)")
_BATCH_FOLDER = re.compile(rf"{BATCHES}(?:/[^/]+(?:/logs)?)?")


def is_record(path: str) -> bool:
    """The log or a batch's manifest: we write those, whoever's call it is."""
    return path in LOG_FILES or _OF_A_BATCH.fullmatch(path) is not None


def holds_records(folder: str) -> bool:
    return folder in LOG_FOLDERS or _BATCH_FOLDER.fullmatch(folder) is not None


def is_ours(path: str) -> bool:
    return is_record(path) or path == SETTINGS or path.startswith(f"{SKILL}/")


def may_hold_hooks(path: str) -> bool:
    """Whether this looks like a host's settings. They count as ours only while they hold HOOK_MARK."""
    return _HOST_SETTINGS.fullmatch(path) is not None

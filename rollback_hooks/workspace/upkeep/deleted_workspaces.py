"""End the history of a workspace whose folder is gone, since nothing else would ever take its latest state."""

import math
import time
from contextlib import closing, suppress
from pathlib import Path

from rollback_hooks.base.errors import RollbackError
from rollback_hooks.base.model import config, own_files
from rollback_hooks.base.system import locations
from rollback_hooks.base.system.files import read_if_present, write_atomically
from rollback_hooks.workspace.store import StoreTables, all_stores, delete_store, owner_of
from rollback_hooks.workspace.store.sealing import unsealed
from rollback_hooks.workspace.upkeep import prune
from rollback_hooks.workspace.upkeep.collect import collect

_GRACE = 7 * 86400
"""The time for which a history outlasts its workspace, since even a long idle one can be deleted by accident."""
_MISSING_SINCE = "missing-since"
"""A file in the store, with the time at which retention first missed the workspace."""


def expire_all(*, but: Path) -> None:
    for folder in all_stores():
        if locations.real(folder) != locations.real(but):
            expire(folder)


def expire(folder: Path, *, needs_room: bool = False) -> None:
    """End this store's history if its time has come. With `needs_room`, only the grace period has to be over."""
    # Trouble with one store must not stop the retention of the others.
    with suppress(RollbackError, OSError):
        owner = owner_of(folder)
        if owner is None or not _is_gone(owner):
            if (folder / _MISSING_SINCE).exists():
                with unsealed(folder):
                    (folder / _MISSING_SINCE).unlink()
            return
        with closing(StoreTables(folder)) as store, store.lock():
            if _has_expired(store, owner, needs_room):
                _keep_only_pins(store)


def _is_gone(path: Path) -> bool:
    """Return whether nothing is at `path`. A folder that may not be entered, or a failing disk, raises instead."""
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return True
    return False


def _has_expired(store: StoreTables, owner: Path, needs_room: bool) -> bool:
    if not all(_is_gone(root.root_path()) for root in store.of_each_root()):
        return False
    now, last_use = time.time(), store.deletion.last_use()
    missing_for = now - _missing_since(store.folder, owner, last_use)
    max_age = _max_age_of(store, owner)
    return missing_for > min(_GRACE, max_age) and (needs_room or now - last_use > max_age)


def _max_age_of(store: StoreTables, owner: Path) -> float:
    """Return the workspace's own max_age, from the store's copy of its settings. With refused settings it has none."""
    saved = store.own_versions.newest().get(own_files.SETTINGS)
    settings = config.load(owner, store.objects.read(saved.digest) if saved else b"")
    return math.inf if settings.errors else settings.config.retention.max_age


def _missing_since(folder: Path, owner: Path, last_use: float) -> float:
    """Return the latest time at which the workspace can have gone."""
    try:
        noticed = float(read_if_present(folder / _MISSING_SINCE) or b"")
    except ValueError:
        noticed = 0
    if noticed <= last_use:
        noticed = time.time()
        with unsealed(folder):
            write_atomically(folder / _MISSING_SINCE, str(noticed).encode(), 0o600)
    # Deleting or moving a folder changes the one above it. Unmounting a disk may leave that as it was long ago.
    changed = next(parent for parent in owner.parents if not _is_gone(parent)).stat().st_mtime
    return min(noticed, changed) if changed > last_use else noticed


def _keep_only_pins(store: StoreTables) -> None:
    checkpoints = store.checkpoints.of_all_roots()
    unpinned = [checkpoint for checkpoint in checkpoints if checkpoint.pin is None]
    if len(unpinned) == len(checkpoints):
        delete_store(store.folder)
    elif unpinned:
        with store.transaction():
            prune.remove(store, unpinned)
        prune.delete_old_session_records(store, 0)
        collect(store)

"""Hold a store to its age and its quota, and all stores to theirs."""

import json
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from dataclasses import astuple, dataclass

from rollback_hooks.base.errors import StoreError
from rollback_hooks.base.model import config
from rollback_hooks.base.model.records import Source
from rollback_hooks.base.system import locations, reserve
from rollback_hooks.base.system.locations import LOOSE
from rollback_hooks.workspace.store import StoreTables, all_stores, last_use_of, size_of_store
from rollback_hooks.workspace.store.checkpoints import CheckpointRow
from rollback_hooks.workspace.upkeep import deleted_workspaces, prune
from rollback_hooks.workspace.upkeep.borrowed_files import copy_borrowed_files, has_borrowed
from rollback_hooks.workspace.upkeep.collect import collect
from rollback_hooks.workspace.upkeep.git_budget import thin_git_history
from rollback_hooks.workspace.upkeep.large_files import allowance, give_up_old_copies_of_databases, give_up_old_versions

_HOUR = 3600


@dataclass(frozen=True, slots=True)
class Limits:
    max_age: float
    max_size: int
    max_total_size: int
    max_git_size: int


def run_if_due(store: StoreTables, limits: Limits, source: Source) -> None:
    """Run retention after a new checkpoint, if it is due.

    An agent must not wait for it, so it gets a process of its own unless a person asked for the checkpoint.
    """
    # After a safety checkpoint the restore's target could be the next to go.
    if source == "safety" or not (has_borrowed(store) or _is_due(store, limits)):
        return
    if source == "manual":
        enforce(store, limits)
        return
    note_run(store)
    command = [sys.executable, "-EPm", "rollback_hooks.workspace.upkeep", *map(str, (store.folder, *astuple(limits)))]
    nowhere = subprocess.DEVNULL
    process = subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True)
    threading.Thread(target=process.wait, daemon=True).start()


def _is_due(store: StoreTables, limits: Limits) -> bool:
    """Return whether an hour has passed, or the store has grown by enough to matter. This is cheap."""
    database, used = store.database, store.database.used_size()
    if (last := database.get("retention")) is None:
        note_run(store, size=0)
        return _is_due(store, limits)
    at, size = json.loads(last)
    grown = used - size > min(limits.max_size, limits.max_total_size) / 20
    return grown or size <= limits.max_size < used or abs(time.time() - at) > min(_HOUR, limits.max_age)


def note_run(store: StoreTables, size: int | None = None) -> None:
    with store.transaction():
        size = store.database.used_size() if size is None else size
        store.database.set("retention", json.dumps([time.time(), size]))


def expired(store: StoreTables, limits: Limits) -> list[CheckpointRow]:
    old = [checkpoint for root in store.of_each_root() for checkpoint in prune.by_idleness(root, limits.max_age)]
    quota = limits.max_size + allowance(store)
    excess = prune.over_quota(store, quota) if store.database.used_size() > quota else []
    return sorted({row.seq: row for row in old + excess}.values(), key=lambda row: -row.seq)


def enforce(store: StoreTables, limits: Limits) -> None:
    note_run(store)  # A run that fails must not be tried again at each checkpoint.
    copy_borrowed_files(store)
    _give_up_large_data(store, limits.max_size + allowance(store))
    pruned = prune.prune(store, expired(store, limits))
    has_garbage = prune.forget_long_gone_worktrees(store, limits.max_age) or bool(pruned)
    if thin_git_history(store, limits.max_git_size) or has_garbage or store.database.used_size() > limits.max_size:
        collect(store)
    elif store.size() > limits.max_size:
        store.database.give_space_back()
    prune.delete_old_session_records(store, max(limits.max_age, _HOUR * 24))
    with store.transaction():
        store.operations.delete_the_oldest()
    _expire_loose_files()
    deleted_workspaces.expire_all(but=store.folder)
    _enforce_total_quota(limits.max_total_size)
    reserve.keep()
    note_run(store)


def _give_up_large_data(store: StoreTables, quota: int) -> None:
    if give_up_old_versions(store, quota):
        collect(store)
    while give_up_old_copies_of_databases(store, quota):
        collect(store)


def _expire_loose_files() -> None:
    """Delete old checkpoints of loose files, even the latest. Their store may never be used again."""
    if not locations.has_store(LOOSE):
        return
    max_age = config.load(None).config.retention.max_age
    with suppress(StoreError), closing(StoreTables(locations.store_for(LOOSE))) as store:
        with store.transaction():
            checkpoints = [] if store.restores.unfinished() else store.checkpoints.all()
            old = [
                checkpoint
                for checkpoint in checkpoints
                if checkpoint.pin is None and checkpoint.at / 1e9 < time.time() - max_age
            ]
            prune.remove(store, old)
        prune.delete_old_session_records(store, max(max_age, _HOUR * 24))
        if old:
            collect(store)


def _enforce_total_quota(total: int) -> None:
    """Hold all stores together to `total`. Those that have been idle longest give up their history first."""
    sizes = {folder: size_of_store(folder) for folder in all_stores()}
    if sum(sizes.values()) <= total:
        return
    for folder in sorted(sizes, key=last_use_of):
        if (excess := sum(sizes.values()) - total) <= 0:
            return
        with suppress(StoreError), closing(StoreTables(folder)) as other:
            _give_up_large_data(other, quota := max(sizes[folder] - excess, 0))
            if other.database.used_size() > quota:
                prune.prune(other, prune.over_quota(other, quota))
            collect(other)
        if size_of_store(folder) > sizes[folder] - excess:
            deleted_workspaces.expire(folder, needs_room=True)
        sizes[folder] = size_of_store(folder)

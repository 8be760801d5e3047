"""Hold a store to its age and its quota, and all stores to theirs."""

import json
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from rollback_hooks.base.errors import StoreError
from rollback_hooks.store import Storage, all_stores, size_of_store
from rollback_hooks.store.checkpoints import Checkpoint
from rollback_hooks.store.database import FILE_NAME
from rollback_hooks.upkeep import prune
from rollback_hooks.upkeep.collect import collect
from rollback_hooks.upkeep.git_budget import thin_git_history

_HOUR = 3600


@dataclass(frozen=True, slots=True)
class Limits:
    max_age: float
    max_size: int
    max_total_size: int
    max_git_size: int


def is_due(storage: Storage, limits: Limits) -> bool:
    """Cheap enough for every checkpoint: once an hour, or when the store has grown by enough to matter."""
    database, used = storage.database, storage.database.used_size()
    if (last := database.get("retention")) is None:
        note_run(storage, size=0)
        return is_due(storage, limits)
    at, size = json.loads(last)
    grown = used - size > min(limits.max_size, limits.max_total_size) / 20
    return grown or size <= limits.max_size < used or abs(time.time() - at) > min(_HOUR, limits.max_age)


def note_run(storage: Storage, size: int | None = None) -> None:
    with storage.database.transaction():
        size = storage.database.used_size() if size is None else size
        storage.database.set("retention", json.dumps([time.time(), size]))


def expired(storage: Storage, limits: Limits) -> list[Checkpoint]:
    old = prune.by_idleness(storage, limits.max_age)
    excess = prune.over_quota(storage, limits.max_size) if storage.database.used_size() > limits.max_size else []
    return sorted({each.seq: each for each in old + excess}.values(), key=lambda each: -each.seq)


def enforce(storage: Storage, limits: Limits) -> None:
    note_run(storage)  # Also now, so that a run which fails is not tried again at each checkpoint.
    pruned = prune.prune(storage, expired(storage, limits))
    if thin_git_history(storage, limits.max_git_size) or pruned or storage.database.used_size() > limits.max_size:
        collect(storage)
    elif storage.size() > limits.max_size:
        storage.database.give_space_back()
    prune.forget_old_talk(storage, max(limits.max_age, _HOUR * 24))
    _share_the_disk(limits.max_total_size)
    note_run(storage)


def _share_the_disk(total: int) -> None:
    """The stores that have lain idle longest give up their history first."""
    sizes = {folder: size_of_store(folder) for folder in all_stores()}
    for folder in sorted(sizes, key=_last_used):
        if (excess := sum(sizes.values()) - total) <= 0:
            return
        with suppress(StoreError), closing(Storage(folder)) as other:
            prune.prune(other, prune.over_quota(other, max(sizes[folder] - excess, 0)))
            collect(other)
        sizes[folder] = size_of_store(folder)


def _last_used(folder: Path) -> float:
    return max((path.stat().st_mtime for path in folder.glob(FILE_NAME)), default=0)

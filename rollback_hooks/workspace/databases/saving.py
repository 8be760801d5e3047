"""Put a snapshot's tables and its copy into the store, unless they are there already."""

from dataclasses import replace

from rollback_hooks.base.strings import size_text
from rollback_hooks.workspace.databases.engine import DatabaseError, Snapshot
from rollback_hooks.workspace.databases.tables import put_tables, read_tables
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.databases import SeenDatabase
from rollback_hooks.workspace.store.objects import Objects, Packed

_ATTEMPTS = 3
_BYTES_AT_ONCE = 1 << 20


class NotSavedError(DatabaseError):
    """A database that we protect is too large, or could not be copied in time."""


def refuse_if_too_large(size: int, limit: int) -> None:
    if size > limit:
        raise NotSavedError(f"it is larger than [databases] max_size, which is {size_text(limit)}")


def observe(store: StoreTables, key: str, snapshot: Snapshot) -> SeenDatabase:
    """Return the database's row, with the tables of this snapshot. The row's copy may be of other tables."""
    seen = store.databases.seen(key)
    if seen and seen.version == snapshot.version:
        return seen
    tables = snapshot.tables(read_tables(store.objects, seen.tables if seen else None))
    with store.transaction():
        latest = store.databases.seen(key) or SeenDatabase(key, "", b"")
        seen = replace(latest, version=snapshot.version, tables=put_tables(store.objects, tables))
        store.databases.put_seen(seen)
    return seen


def save(store: StoreTables, seen: SeenDatabase, snapshot: Snapshot, objects: Objects | None = None) -> bytes:
    """Return the digest of a copy of the snapshot, which `observe` has seen. Call it outside a transaction."""
    if seen.copy and seen.tables_of_copy == seen.tables:
        return seen.copy
    for _ in range(_ATTEMPTS):
        # No row refers to the copy until it is whole, so `gc` may take its first chunks. That changes the epoch.
        epoch, last = store.database.get("cache_epoch"), (store.databases.seen(seen.key) or seen).copy
        copy = _write(objects or store.objects, snapshot, store.objects.chunks_of(last or b""))
        with store.transaction():
            if epoch == store.database.get("cache_epoch"):
                store.databases.set_copy(seen.key, copy, seen.tables)
                return copy
    raise DatabaseError("the store was being cleaned up at each attempt to copy it")


def _write(objects: Objects, snapshot: Snapshot, stored: set[bytes]) -> bytes:
    batch: list[Packed] = []
    size = 0
    for row in snapshot.copy(stored):
        if size > _BYTES_AT_ONCE:
            objects.put_rows(batch)
            batch, size = [], 0
        batch.append(row)
        size += len(row.data)
    objects.put_rows(batch)
    return batch[-1].digest

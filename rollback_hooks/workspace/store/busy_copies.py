"""The `busy_copies` table: when each busy file is next copied, and its last copy from the background."""

import os
from dataclasses import astuple, dataclass

from rollback_hooks.workspace.store.database import Database


@dataclass(frozen=True, slots=True)
class BusyCopy:
    path: str
    next_at: int
    epoch: int | None = None
    """No row keeps a copy's objects alive. They still exist as long as the store's `cache_epoch` has this value."""
    key: bytes = b""
    record: bytes | None = None
    traits: int = 0

    @property
    def is_ready(self) -> bool:
        return self.record is not None


class BusyCopies:
    def __init__(self, database: Database, root: bytes) -> None:
        self._database = database
        self._root = root

    def of(self, path: str) -> BusyCopy | None:
        sql = "SELECT next_at, epoch, key, record, traits FROM busy_copies WHERE root = ? AND path = ?"
        return next((BusyCopy(path, *row) for row in self._database.rows(sql, self._root, os.fsencode(path))), None)

    def put(self, copy: BusyCopy) -> None:
        columns = "root, path, next_at, epoch, key, record, traits"
        sql = f"INSERT OR REPLACE INTO busy_copies ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?)"
        self._database.run(sql, self._root, os.fsencode(copy.path), *astuple(copy)[1:])

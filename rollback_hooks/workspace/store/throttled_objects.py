"""Write objects from the background, without keeping a hook waiting for the lock."""

import time
from collections.abc import Iterable

from rollback_hooks.workspace.store.database import Database
from rollback_hooks.workspace.store.objects import Objects, Packed

_COST_OF_A_ROW = 100
_BYTES_AT_ONCE = 256 << 10
"""The most that is written in one transaction, since hooks wait meanwhile."""


class ThrottledObjects(Objects):
    """An object table that writes a little at a time, and counts what that adds to the store."""

    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self.added = 0

    def put_rows(self, rows: Iterable[Packed]) -> None:
        batch, size = [], 0
        for row in rows:
            batch.append(row)
            size += len(row.data) + _COST_OF_A_ROW
            if size > _BYTES_AT_ONCE:
                self._write(batch, size)
                batch, size = [], 0
        self._write(batch, size)

    def _write(self, rows: list[Packed], size: int) -> None:
        if rows:
            # Rows of half a page leave much of each page empty, so their own size would count too little.
            before = self._database.used_size()
            super().put_rows(rows)
            self.added += max(size, self._database.used_size() - before)
            # Syncing the disk is left until the lock is free again, and a hook that waits gets its turn.
            self._database.catch_up_on_upkeep()
            time.sleep(0.002)

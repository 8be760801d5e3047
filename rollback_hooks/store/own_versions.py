"""The newest version of each of our own files, which is the one that a restore brings back."""

import os
from collections.abc import Iterable

from rollback_hooks.base import own_files
from rollback_hooks.store.database import Database
from rollback_hooks.store.objects import Objects
from rollback_hooks.store.trees import Delta, Entry


class OwnVersions:
    def __init__(self, database: Database, objects: Objects) -> None:
        self._database = database
        self._objects = objects

    def is_ours(self, path: str, entry: Entry | None) -> bool:
        if entry is None or not entry.is_file:
            return False
        if own_files.may_hold_hooks(path):
            return any(own_files.HOOK_MARK.encode() in piece for piece in self._objects.stream(entry.digest))
        return own_files.is_ours(path)

    def note(self, checkpoint: int, deltas: Iterable[Delta]) -> None:
        rows = [(os.fsencode(path), checkpoint, *new) for path, _, new in deltas if new and self.is_ours(path, new)]
        if rows:
            sql = "INSERT OR REPLACE INTO own_files (path, checkpoint, mode, size, digest) VALUES (?, ?, ?, ?, ?)"
            self._database.run_many(sql, rows)

    def newest(self, since: int = 0) -> dict[str, Entry]:
        """Of those that were written after the checkpoint `since`."""
        rows = self._database.rows("SELECT path, mode, size, digest FROM own_files WHERE checkpoint > ?", since)
        return {os.fsdecode(path): Entry(*entry) for path, *entry in rows}

    def forget(self, paths: Iterable[str]) -> None:
        """What was uninstalled on purpose must not come back."""
        self._database.run_many("DELETE FROM own_files WHERE path = ?", [(os.fsencode(path),) for path in paths])

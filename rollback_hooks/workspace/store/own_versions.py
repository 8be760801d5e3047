"""The newest version of each of our own files, which is the one that a restore brings back."""

import os
from collections.abc import Collection, Iterable

from rollback_hooks.base.model import own_files
from rollback_hooks.base.system.paths import nearest_covering
from rollback_hooks.workspace.store.database import Database
from rollback_hooks.workspace.store.objects import Objects
from rollback_hooks.workspace.store.trees import Delta, Entry


class OwnVersions:
    def __init__(self, database: Database, objects: Objects, root: bytes) -> None:
        self._database = database
        self._objects = objects
        self._root = root

    def is_ours(self, path: str, entry: Entry | None, wiring: Collection[str]) -> bool:
        """Return whether a file is one of our own. A host's file counts only while it holds our hooks."""
        if entry is None or not entry.is_file:
            return False
        if own_files.is_ours(path):
            return True
        if nearest_covering(path, wiring) is not None:
            return self._mentions(entry, own_files.OUR_NAMES)
        return own_files.may_hold_hooks(path) and self._mentions(entry, [own_files.HOOK_MARK])

    def _mentions(self, entry: Entry, words: Collection[str]) -> bool:
        return any(word.encode() in piece for piece in self._objects.stream(entry.digest) for word in words)

    def wiring(self) -> set[str]:
        """Return the files and folders that `install` has written for some host."""
        return {os.fsdecode(path) for (path,) in self._database.rows("SELECT path FROM wiring")}

    def add_wiring(self, paths: Iterable[str]) -> None:
        self._database.run_many("INSERT OR IGNORE INTO wiring (path) VALUES (?)", [(os.fsencode(p),) for p in paths])

    def forget_all_in(self, paths: Collection[str]) -> None:
        """Forget the versions in `paths`, since what was uninstalled on purpose must not come back.

        The paths stay known as wiring, so no older version comes back either.
        """
        self.forget(path for path in self.newest() if nearest_covering(path, paths) is not None)

    def note(self, checkpoint: int, deltas: Iterable[Delta]) -> None:
        wiring = self.wiring()
        rows = [
            (self._root, os.fsencode(p), checkpoint, *new)
            for p, _, new in deltas
            if new and self.is_ours(p, new, wiring)
        ]
        if rows:
            columns = "root, path, checkpoint, mode, size, digest"
            self._database.run_many(f"INSERT OR REPLACE INTO own_files ({columns}) VALUES (?, ?, ?, ?, ?, ?)", rows)

    def newest(self, since: int = 0) -> dict[str, Entry]:
        """Return the newest version of each own file that was written after the checkpoint `since`."""
        sql = "SELECT path, mode, size, digest FROM own_files WHERE root = ? AND checkpoint > ?"
        rows = self._database.rows(sql, self._root, since)
        return {os.fsdecode(path): Entry(*entry) for path, *entry in rows}

    def set_digest(self, path: str, digest: bytes) -> None:
        self._database.run(
            "UPDATE own_files SET digest = ? WHERE root = ? AND path = ?", digest, self._root, os.fsencode(path)
        )

    def forget(self, paths: Iterable[str]) -> None:
        self._database.run_many(
            "DELETE FROM own_files WHERE root = ? AND path = ?", [(self._root, os.fsencode(path)) for path in paths]
        )

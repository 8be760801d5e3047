"""The `stat_cache` table: for each folder, what the scanner last saw there. It can always be dropped."""

import hashlib
import zlib
from collections.abc import Collection, Iterable
from contextlib import suppress

from rollback_hooks.workspace.store.database import Database

_GIT = "git_cache"


def _prefix_of(root: bytes) -> bytes:
    """Return the prefix of a worktree's rows. No path holds a NUL, so they sort apart from the main workspace's."""
    return b"\0%b\0" % hashlib.sha256(root).digest()[:6]


class StatCache:
    """The cache of one root. Folders and their data are both bytes here, and only the scanner decodes the data."""

    def __init__(self, database: Database, root: bytes) -> None:
        self._database = database
        self._root = root
        self._prefix = _prefix_of(root) if root else b""

    def load(self) -> list[tuple[bytes, bytes]]:
        select = "SELECT CAST(folder AS BLOB), CAST(data AS BLOB) FROM stat_cache WHERE"
        if not self._root:
            return self._database.rows(f"{select} folder = x'' OR folder >= x'01'")
        rows = self._database.rows(f"{select} folder >= ? AND folder < ?", self._prefix, self._prefix[:-1] + b"\1")
        with suppress(zlib.error):
            return [(folder.removeprefix(self._prefix), zlib.decompress(data)) for folder, data in rows]
        return []

    def put(self, rows: Iterable[tuple[bytes, bytes]]) -> None:
        sql = "INSERT OR REPLACE INTO stat_cache (folder, data) VALUES (?, ?)"
        if self._root:
            # These rows are nearly all the space that a further worktree takes.
            rows = ((self._prefix + folder, zlib.compress(data, 1)) for folder, data in rows)
        self._database.run_many(sql, rows)

    def delete(self, folders: Iterable[bytes]) -> None:
        self._database.run_many(
            "DELETE FROM stat_cache WHERE folder = ?", [(self._prefix + folder,) for folder in folders]
        )

    def clear_in_all_roots(self) -> None:
        self._database.run("DELETE FROM stat_cache")

    def clear_worktrees_other_than(self, roots: Collection[bytes]) -> None:
        rows = self._database.rows("SELECT folder FROM stat_cache WHERE folder > x'' AND folder < x'01'")
        kept = tuple(map(_prefix_of, roots))
        self._database.run_many(
            "DELETE FROM stat_cache WHERE folder = ?", [r for r in rows if not r[0].startswith(kept)]
        )

    def load_git(self) -> object:
        return self._database.get(_GIT, self._root)

    def put_git(self, data: bytes) -> None:
        self._database.set(_GIT, data, self._root)

    def clear_git_in_all_roots(self) -> None:
        self._database.run("DELETE FROM meta WHERE instr(key, ?) = 1", _GIT)

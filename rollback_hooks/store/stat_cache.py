"""The `stat_cache` table: for each folder, what the scanner last saw there. It can always be dropped."""

from collections.abc import Iterable

from rollback_hooks.store.database import Database

_GIT = "git_cache"


class StatCache:
    """Folders and what is known of them are both bytes here. Only the scanner can read the latter."""

    def __init__(self, database: Database, root: bytes) -> None:
        self._database = database
        self._root = root
        # No path holds a NUL, so the rows of each worktree sort together, and apart from the main workspace's.
        self._prefix = b"\0%b\0" % root if root else b""

    def load(self) -> list[tuple[bytes, bytes]]:
        select = "SELECT CAST(folder AS BLOB), CAST(data AS BLOB) FROM stat_cache WHERE"
        if not self._root:
            return self._database.rows(f"{select} folder = x'' OR folder >= x'01'")
        rows = self._database.rows(f"{select} folder >= ? AND folder < ?", self._prefix, self._prefix[:-1] + b"\1")
        return [(folder.removeprefix(self._prefix), data) for folder, data in rows]

    def put(self, rows: Iterable[tuple[bytes, bytes]]) -> None:
        sql = "INSERT OR REPLACE INTO stat_cache (folder, data) VALUES (?, ?)"
        self._database.run_many(sql, ((self._prefix + folder, data) for folder, data in rows))

    def delete(self, folders: Iterable[bytes]) -> None:
        self._database.run_many("DELETE FROM stat_cache WHERE folder = ?", [(self._prefix + each,) for each in folders])

    def clear_in_all_roots(self) -> None:
        self._database.run("DELETE FROM stat_cache")

    def roots(self) -> set[bytes]:
        """The worktrees that have rows here."""
        rows = self._database.rows("SELECT folder FROM stat_cache WHERE folder > x'' AND folder < x'01'")
        return {folder.split(b"\0")[1] for (folder,) in rows}

    def load_git(self) -> object:
        return self._database.get(_GIT, self._root)

    def put_git(self, data: bytes) -> None:
        self._database.set(_GIT, data, self._root)

    def clear_git_in_all_roots(self) -> None:
        self._database.run("DELETE FROM meta WHERE instr(key, ?) = 1", _GIT)

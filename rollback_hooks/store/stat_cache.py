"""The `stat_cache` table: for each folder, what the scanner last saw there. It can always be dropped."""

from collections.abc import Iterable

from rollback_hooks.store.database import Database


class StatCache:
    """Folders and what is known of them are both bytes here. Only the scanner can read the latter."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def load(self) -> list[tuple[bytes, bytes]]:
        return self._database.rows("SELECT CAST(folder AS BLOB), CAST(data AS BLOB) FROM stat_cache")

    def put(self, rows: Iterable[tuple[bytes, bytes]]) -> None:
        self._database.run_many("INSERT OR REPLACE INTO stat_cache (folder, data) VALUES (?, ?)", rows)

    def delete(self, folders: Iterable[bytes]) -> None:
        self._database.run_many("DELETE FROM stat_cache WHERE folder = ?", [(folder,) for folder in folders])

    def clear(self) -> None:
        self._database.run("DELETE FROM stat_cache")

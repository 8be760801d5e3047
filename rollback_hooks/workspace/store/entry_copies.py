"""The `regressions` table: a copy of each entry of the regression log, as its lines."""

import json
from collections.abc import Callable, Collection

from rollback_hooks.workspace.store.database import Database

_VERSION = "regressions_version"


class EntryCopies:
    def __init__(self, database: Database, root: bytes) -> None:
        self._database = database
        self._root = root

    def load(self) -> dict[str, list[str]]:
        """Return the lines of each entry by its key, in the order in which they were last written."""
        rows = self._database.rows("SELECT key, entry FROM regressions WHERE root = ? ORDER BY rowid", self._root)
        return {key: json.loads(text) for key, text in rows}

    def of_other_roots(self) -> list[list[str]]:
        rows = self._database.rows("SELECT entry FROM regressions WHERE root != ? ORDER BY rowid", self._root)
        return [json.loads(text) for (text,) in rows]

    def version(self) -> int | None:
        """Return a number that changes with every change to the copies."""
        version: int | None = self._database.get(_VERSION)
        return version

    def change(self, written: dict[str, list[str]], removed: Collection[str]) -> None:
        with self._database.transaction():
            self._database.run_many(
                "DELETE FROM regressions WHERE root = ? AND key = ?", [(self._root, key) for key in removed]
            )
            rows = [(self._root, key, json.dumps(lines)) for key, lines in written.items()]
            self._database.run_many("INSERT OR REPLACE INTO regressions (root, key, entry) VALUES (?, ?, ?)", rows)
            self._database.bump(_VERSION)

    def rewrite_in_all_roots(self, rewrite: Callable[[str], str]) -> None:
        """Replace the text of each copy, also of worktrees that are gone. Call it in a transaction."""
        copies = self._database.rows("SELECT rowid, entry FROM regressions")
        rows = [(json.dumps(rewrite("\n".join(json.loads(text))).split("\n")), rowid) for rowid, text in copies]
        self._database.run_many("UPDATE regressions SET entry = ? WHERE rowid = ?", rows)
        self._database.bump(_VERSION)

    def delete_in_all_roots(self) -> None:
        """Delete every copy. Call it in a transaction."""
        self._database.run("DELETE FROM regressions")
        self._database.bump(_VERSION)

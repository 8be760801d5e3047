"""The `mistakes` table: hashes of the commands and the content that restores have taken back."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

from rollback_hooks.workspace.store.database import Database, columns_of


@dataclass(frozen=True, slots=True)
class MistakeRow:
    action: str
    restore: int
    regression: str
    """The key of the restore's entry in the regression log."""


class Mistakes:
    def __init__(self, database: Database) -> None:
        self._database = database

    def replace_those_of(self, restore: int, actions: Iterable[str], regression: str) -> None:
        self._database.run("DELETE FROM mistakes WHERE restore = ? AND NOT stops", restore)
        sql = "INSERT OR IGNORE INTO mistakes (action, restore, regression) VALUES (?, ?, ?)"
        self._database.run_many(sql, [(action, restore, regression) for action in actions])

    def forget_those_of(self, restore: int) -> None:
        self._database.run("DELETE FROM mistakes WHERE restore = ?", restore)

    def with_any_of(self, actions: list[str]) -> list[MistakeRow]:
        """Return the mistakes with any of these actions, newest first."""
        among = "action IN (SELECT value FROM json_each(?))"
        sql = f"SELECT {columns_of(MistakeRow)} FROM mistakes WHERE {among} ORDER BY restore DESC"
        return [MistakeRow(**row) for row in self._database.named_rows(sql, json.dumps(actions))]

    def count_a_stop(self, regression: str) -> None:
        """Count a call that an entry stopped.

        The count has a row of its own, since an entry also guards a clone that has none of its restores.
        """
        sql = """INSERT INTO mistakes (action, restore, regression, stops) VALUES ('stops of ' || ?1, 0, ?1, 1)
        ON CONFLICT (action, restore) DO UPDATE SET stops = stops + 1"""
        self._database.run(sql, regression)

    def total_stops(self) -> int:
        return int(self._database.value("SELECT sum(stops) FROM mistakes") or 0)

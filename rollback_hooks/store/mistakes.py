"""The `mistakes` table: hashes of the commands and the content that restores have taken back."""

from collections.abc import Iterable
from dataclasses import dataclass

from rollback_hooks.store.database import Database, columns_of


@dataclass(frozen=True, slots=True)
class MistakeRow:
    action: str
    restore: int
    regression: str
    """The key of the restore's entry in the regression log."""


class Mistakes:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, actions: Iterable[str], restore: int, regression: str) -> None:
        sql = "INSERT OR IGNORE INTO mistakes (action, restore, regression) VALUES (?, ?, ?)"
        self._database.run_many(sql, [(action, restore, regression) for action in actions])

    def forget_those_of(self, restore: int) -> None:
        self._database.run("DELETE FROM mistakes WHERE restore = ?", restore)

    def with_action(self, action: str) -> list[MistakeRow]:
        """Newest first."""
        sql = f"SELECT {columns_of(MistakeRow)} FROM mistakes WHERE action = ? ORDER BY restore DESC"
        return [MistakeRow(**row) for row in self._database.named_rows(sql, action)]

    def count_a_stop(self, mistake: MistakeRow) -> None:
        sql = "UPDATE mistakes SET stops = stops + 1 WHERE action = ? AND restore = ?"
        self._database.run(sql, mistake.action, mistake.restore)

    def total_stops(self) -> int:
        return int(self._database.value("SELECT sum(stops) FROM mistakes") or 0)

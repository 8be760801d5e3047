"""What has been said, so that nobody is nagged, and what is still to be said."""

import time

from rollback_hooks.base.strings import storable
from rollback_hooks.store.database import Database


class Notices:
    def __init__(self, database: Database) -> None:
        self._database = database

    def count(self, scope: str, subject: str) -> int:
        sql = "SELECT count FROM notices WHERE scope = ? AND subject = ?"
        return int(self._database.value(sql, scope, subject) or 0)

    def add(self, scope: str, subject: str) -> None:
        sql = "INSERT INTO notices VALUES (?, ?, ?, 1) ON CONFLICT (scope, subject) DO UPDATE SET count = count + 1"
        with self._database.transaction():
            self._database.run(sql, scope, subject, time.time_ns())

    def first_time(self, scope: str, subject: str) -> bool:
        if self.count(scope, subject):
            return False
        self.add(scope, subject)
        return True

    def hold(self, session_id: str, texts: list[str]) -> None:
        with self._database.transaction():
            for text in texts:
                self._database.insert("mail", session_id=session_id, at=time.time_ns(), text=storable(text))

    def take_held(self, session_id: str) -> list[str]:
        held = self._database.rows("SELECT text FROM mail WHERE session_id = ? ORDER BY rowid", session_id)
        if held:
            with self._database.transaction():
                self._database.run("DELETE FROM mail WHERE session_id = ?", session_id)
        return [text for (text,) in held]

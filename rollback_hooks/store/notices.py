"""How often something has been said, so that nobody is nagged."""

import time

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

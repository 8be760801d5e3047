"""The `notices` and `mail` tables: what a session has been told, and what it is still to be told."""

import time

from rollback_hooks.base.strings import storable
from rollback_hooks.workspace.store.database import Database
from rollback_hooks.workspace.store.turns import OF_SESSION, SessionKey

_COUNT_ONE_MORE = """INSERT INTO notices (agent, session_id, subject, at, count) VALUES (?, ?, ?, ?, 1)
ON CONFLICT (agent, session_id, subject) DO UPDATE SET count = count + 1"""


class Notices:
    def __init__(self, database: Database) -> None:
        self._database = database

    def count(self, session: SessionKey, subject: str) -> int:
        sql = f"SELECT count FROM notices WHERE {OF_SESSION} AND subject = ?"
        return int(self._database.value(sql, *session, storable(subject)) or 0)

    def add(self, session: SessionKey, subject: str) -> None:
        with self._database.transaction():
            self._database.run(_COUNT_ONE_MORE, *session, storable(subject), time.time_ns())

    def first_time(self, session: SessionKey, subject: str) -> bool:
        """Return True only once for each session and subject, whichever process asks."""
        # Most answers are False, and those need no lock.
        if self.count(session, subject):
            return False
        with self._database.transaction():
            self.add(session, subject)
            return self.count(session, subject) == 1


class Mail:
    def __init__(self, database: Database) -> None:
        self._database = database

    def send(self, session: SessionKey, texts: list[str]) -> None:
        with self._database.transaction():
            for text in texts:
                self._database.insert("mail", **session._asdict(), at=time.time_ns(), text=storable(text))

    def take(self, session: SessionKey) -> list[str]:
        """Return the session's mail, oldest first, and delete it. A text that was sent twice keeps its later place."""
        select = f"SELECT text FROM mail WHERE {OF_SESSION} ORDER BY rowid"
        if not self._database.rows(select, *session):
            return []
        with self._database.transaction():
            texts = [text for (text,) in self._database.rows(select, *session)]
            self._database.run(f"DELETE FROM mail WHERE {OF_SESSION}", *session)
        return list(dict.fromkeys(reversed(texts)))[::-1]

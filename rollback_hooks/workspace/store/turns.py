"""The `turns` table: each prompt that a person gave to an agent's session."""

import time
from dataclasses import dataclass
from typing import NamedTuple

from rollback_hooks.base.strings import storable
from rollback_hooks.workspace.store.database import Database, columns_of

_LONGEST_TEXT = 16_000
_IS_A_CHAT_COMMAND = "coalesce(substr(prompt || ' ', 1, 6), '') IN ('/undo ', '/redo ')"
OF_SESSION = "agent = ? AND session_id = ?"
"""The SQL condition that takes a SessionKey as its values."""


class SessionKey(NamedTuple):
    """The key of a session. Its id is unique only for its agent, and a turn's or call's only within the session."""

    agent: str
    session_id: str


@dataclass(frozen=True, slots=True)
class TurnRow:
    agent: str
    session_id: str
    turn_id: str
    started: int

    @property
    def session(self) -> SessionKey:
        return SessionKey(self.agent, self.session_id)


def clip_text(text: str | None) -> str | None:
    """Return a prompt or a command as it is stored."""
    return storable(text and text[:_LONGEST_TEXT])


class Turns:
    def __init__(self, database: Database, root: bytes) -> None:
        self._database = database
        self._root = root

    def add(self, session: SessionKey, turn_id: str, prompt: str | None, started: int | None = None) -> None:
        self._database.insert(
            "turns",
            root=self._root,
            **session._asdict(),
            turn_id=turn_id,
            prompt=clip_text(prompt),
            started=started or time.time_ns(),
        )

    def end_all(self, session: SessionKey) -> None:
        sql = f"UPDATE turns SET ended = ? WHERE root = ? AND {OF_SESSION} AND ended IS NULL"
        self._database.run(sql, time.time_ns(), self._root, *session)

    def _newest(self, where: str, *values: object) -> TurnRow | None:
        sql = f"SELECT {columns_of(TurnRow)} FROM turns WHERE root = ? AND {where} ORDER BY seq DESC LIMIT 1"
        return next((TurnRow(**row) for row in self._database.named_rows(sql, self._root, *values)), None)

    def latest(self, session: SessionKey) -> TurnRow | None:
        return self._newest(OF_SESSION, *session)

    def latest_id(self, session: SessionKey) -> str | None:
        return turn.turn_id if (turn := self.latest(session)) else None

    def under_way(self, session: SessionKey) -> TurnRow | None:
        return self._newest(f"{OF_SESSION} AND ended IS NULL", *session)

    def newest_under_way(self, started_after: int) -> TurnRow | None:
        return self._newest("ended IS NULL AND started > ?", started_after)

    def started_after(self, time_ns: int, *, with_chat_commands: bool = True) -> list[TurnRow]:
        wanted = "root = ? AND started > ?" + ("" if with_chat_commands else f" AND NOT {_IS_A_CHAT_COMMAND}")
        sql = f"SELECT {columns_of(TurnRow)} FROM turns WHERE {wanted} ORDER BY seq DESC"
        return [TurnRow(**row) for row in self._database.named_rows(sql, self._root, time_ns)]

    def with_starts(self) -> list[tuple[SessionKey, str | None, int]]:
        """Return each turn that began in this root or made a call in it, with the time at which it first did."""
        select = "SELECT agent, session_id, turn_id, started FROM {} WHERE root = ?1"
        both = f"{select.format('turns')} UNION ALL {select.format('calls')}"
        sql = f"SELECT agent, session_id, turn_id, min(started) FROM ({both}) GROUP BY agent, session_id, turn_id"
        return [
            (SessionKey(agent, session_id), turn, at)
            for agent, session_id, turn, at in self._database.rows(sql, self._root)
        ]

    def chat_commands(self) -> set[tuple[SessionKey, str | None]]:
        """Return the turns whose prompt is /undo or /redo. A host sends those unless our plugin answers them."""
        sql = f"SELECT agent, session_id, turn_id FROM turns WHERE root = ? AND {_IS_A_CHAT_COMMAND}"
        return {
            (SessionKey(agent, session_id), turn) for agent, session_id, turn in self._database.rows(sql, self._root)
        }

    def mark_as_rewound(self, session: SessionKey, turn_id: str | None, *, is_rewound: bool) -> None:
        self._database.run(
            f"UPDATE turns SET rewound = ? WHERE {OF_SESSION} AND turn_id = ?", is_rewound, *session, turn_id
        )

    def is_rewound(self, session: SessionKey, turn_id: str | None) -> bool:
        """Return whether the host's own rewind has dropped the turn from its conversation."""
        sql = f"SELECT max(rewound) FROM turns WHERE {OF_SESSION} AND turn_id = ?"
        return bool(self._database.value(sql, *session, turn_id))

    def searchable_texts(self) -> list[tuple[SessionKey, str | None, str]]:
        """Return each prompt and each call's command, with its turn."""
        sql = """SELECT agent, session_id, turn_id, prompt FROM turns WHERE root = ?1 AND prompt IS NOT NULL
        UNION ALL SELECT agent, session_id, turn_id, command FROM calls WHERE root = ?1 AND command IS NOT NULL"""
        rows = self._database.rows(sql, self._root)
        return [(SessionKey(agent, session_id), turn_id, text) for agent, session_id, turn_id, text in rows]

    def prompt(self, session: SessionKey, turn_id: str | None) -> str | None:
        """Return a turn's prompt, from any root of this store."""
        sql = f"SELECT prompt FROM turns WHERE {OF_SESSION} AND turn_id = ?"
        prompt: str | None = self._database.value(sql, *session, turn_id)
        return prompt

"""What the agents did: their turns, and the tool calls in them."""

import json
import secrets
import time
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from rollback_hooks.base.strings import moment, storable
from rollback_hooks.store.database import Database

Status = Literal["open", "background", "done", "failed", "interrupted", "abandoned", "denied"]

UNDER_WAY = "status IN ('open', 'background')"
_LONGEST_TEXT = 16_000
_SELECT = """SELECT call_id, agent, session_id, turn_id, subagent, tool_name, command, status, paths, started,
ended, seq, fingerprint, action, task, waited, before, after FROM calls"""


@dataclass(frozen=True, slots=True)
class Call:
    """One tool call. `paths` are the files that an edit tool named; a shell call names none."""

    call_id: str
    agent: str
    session_id: str
    turn_id: str | None
    subagent: str | None
    tool_name: str
    command: str | None
    status: Status
    paths: list[str]
    started_at: datetime
    started: int = field(repr=False)
    ended: int | None = field(repr=False)
    seq: int = field(repr=False)
    fingerprint: str = field(repr=False)
    action: str | None = field(repr=False)
    """The same for any call that runs this command or makes this edit, in whichever host."""
    task: str | None = field(repr=False)
    """The host's name for the background task that the call started."""
    waited: bool = field(repr=False)
    """It stood at a permission prompt, where a person may have edited files."""
    before: int | None = field(repr=False)
    after: int | None = field(repr=False)


def _from_row(row: Any) -> Call:
    *plain, paths, started, ended, seq, fingerprint, action, task, waited, before, after = row
    plain += json.loads(paths), moment(started), started, ended, seq
    plain += fingerprint, action, task, bool(waited), before, after
    return Call(*plain)


def _clipped(text: str | None) -> str | None:
    return storable(text and text[:_LONGEST_TEXT])


class Calls:
    def __init__(self, database: Database) -> None:
        self._database = database

    def select(self, where: str = "1", *values: object, limit: int = -1) -> list[Call]:
        """Newest first."""
        rows = self._database.rows(f"{_SELECT} WHERE {where} ORDER BY seq DESC LIMIT ?", *values, limit)
        return [_from_row(row) for row in rows]

    def under_way(self, session_id: str | None = None) -> list[Call]:
        return [call for call in self.select(UNDER_WAY) if session_id in (None, call.session_id)]

    def match(self, session_id: str, call_id: str | None, fingerprint: str) -> Call | None:
        """The call that an event speaks of. Without an id, that is the oldest open one with its input."""
        if call_id is not None:
            return next(iter(self.select("call_id = ? AND session_id = ?", call_id, session_id)), None)
        alike = (c for c in reversed(self.under_way(session_id)) if c.fingerprint == fingerprint)
        return next((call for call in alike if call.status == "open"), None)

    def open(
        self,
        *,
        agent: str,
        session_id: str,
        turn_id: str | None,
        call_id: str | None,
        subagent: str | None,
        tool_name: str,
        command: str | None,
        paths: list[str],
        fingerprint: str,
        action: str | None,
    ) -> int:
        return self._database.insert(
            "calls",
            agent=agent,
            session_id=session_id,
            turn_id=turn_id,
            call_id=call_id or secrets.token_hex(6),
            subagent=subagent,
            tool_name=tool_name,
            command=_clipped(command),
            paths=json.dumps(paths),
            fingerprint=fingerprint,
            action=action,
            status="open",
            started=time.time_ns(),
        )

    def update(self, seq: int, **columns: object) -> None:
        self._database.update("calls", seq, **columns)

    def start_turn(self, agent: str, session_id: str, turn_id: str | None, prompt: str | None) -> str:
        if turn_id is None or turn_id != self.current_turn(session_id):
            self.end_turn(session_id)
            turn_id = turn_id or secrets.token_hex(6)
            self._database.insert(
                "turns",
                agent=agent,
                session_id=session_id,
                turn_id=turn_id,
                prompt=_clipped(prompt),
                started=time.time_ns(),
            )
        return turn_id

    def gather_into_a_turn(self, session_id: str) -> None:
        """For a host that says when a turn ends, but not when it starts."""
        sql = "UPDATE calls SET turn_id = ? WHERE session_id = ? AND turn_id IS NULL"
        if self.current_turn(session_id) is None:
            self._database.run(sql, secrets.token_hex(6), session_id)

    def end_turn(self, session_id: str) -> None:
        sql = "UPDATE turns SET ended = ? WHERE session_id = ? AND ended IS NULL"
        self._database.run(sql, time.time_ns(), session_id)

    def current_turn(self, session_id: str) -> str | None:
        sql = "SELECT turn_id FROM turns WHERE session_id = ? ORDER BY seq DESC LIMIT 1"
        turn_id: str | None = self._database.value(sql, session_id)
        return turn_id

    def open_turn(self, since: int) -> tuple[str, str, str] | None:
        """The agent, session and id of the newest turn that has not ended."""
        sql = "SELECT agent, session_id, turn_id FROM turns WHERE ended IS NULL AND started > ? ORDER BY seq DESC"
        return next(iter(self._database.rows(sql, since)), None)

    def prompt(self, session_id: str | None, turn_id: str | None) -> str | None:
        sql = "SELECT prompt FROM turns WHERE session_id = ? AND turn_id = ?"
        prompt: str | None = self._database.value(sql, session_id, turn_id)
        return prompt

    def sessions(self, since: int) -> list[str]:
        sql = "SELECT session_id FROM calls WHERE started > ? UNION SELECT session_id FROM turns WHERE started > ?"
        return [session for (session,) in self._database.rows(sql, since, since)]

    def knows_session(self, session_id: str) -> bool:
        return self.current_turn(session_id) is not None or bool(self.under_way(session_id))

"""The `calls` table: each tool call, with the checkpoints before and after it."""

import json
import sys
import time
from collections.abc import Collection, Iterator
from dataclasses import astuple, dataclass
from typing import Literal, NamedTuple

from rollback_hooks.base.masking import shorten_command
from rollback_hooks.base.model.effects import RunKind, Touch
from rollback_hooks.base.model.records import Call, CallStatus
from rollback_hooks.base.model.skip_reasons import OmissionReason
from rollback_hooks.base.strings import datetime_from_ns, storable
from rollback_hooks.base.system.locations import Root
from rollback_hooks.workspace.store.database import Database, columns_of
from rollback_hooks.workspace.store.turns import OF_SESSION, SessionKey, clip_text

Unit = Literal["call", "turn", "session"]

UNDER_WAY = "status IN ('open', 'background')"


class Uncaptured(NamedTuple):
    """A path that no checkpoint holds, with the reason from skip_reasons.py. `stamp` tells whether it has changed."""

    path: str
    reason: OmissionReason
    stamp: str = ""
    is_removed: bool = False


class StoredRun(NamedTuple):
    action: str
    """A hash that is the same however the command is spelt."""
    title: str
    kind: RunKind


class LostCommit(NamedTuple):
    ref: str
    """A branch, tag or remote-tracking branch in full, "refs/stash", or "HEAD" where that was detached."""
    commit: str


class Loss(NamedTuple):
    """What a call destroyed that git cannot give back."""

    names: list[str]
    """A short list that covers all the files. A folder ends in a slash."""
    commits: list[LostCommit]


@dataclass(frozen=True, slots=True)
class CallRow:
    seq: int
    agent: str
    session_id: str
    turn_id: str | None
    call_id: str
    subagent: str | None
    tool_name: str
    command: str | None
    paths: list[str]
    """The files that an edit tool named."""
    owns: list[str] | None
    """Only changes to these files and folders are the call's. None if it may have changed anything."""
    touches: list[Touch]
    """The paths that the call visibly touches here. Each is a slash followed by the path within the root."""
    runs: list[StoredRun]
    loss: Loss | None
    other_roots: list[Root]
    """The other roots in which this call is recorded."""
    notes_before: bytes | None
    uncaptured: list[Uncaptured]
    """The uncaptured paths that the call names or, once it has ended, those that it has removed or overwritten."""
    fingerprint: str
    action: str | None
    """A hash that is the same for any call that runs this command or makes this edit, in whichever host."""
    status: CallStatus
    task: str | None
    """The host's name for the background task that the call started, or "&" if its command may go on by itself."""
    waited: bool
    """Whether the call stood at a permission prompt, where a person may have edited files."""
    started: int
    ended: int | None
    before: int | None
    after: int | None
    agent_process: str | None
    """The agent's process, as agent_process.py names it."""
    last_seen: int | None
    """The last mid-run checkpoint at which the call was known to run."""
    missed_start: bool
    """Whether the tool may have run before `before`, since that checkpoint was late or failed."""
    missed_end: bool
    """Whether it may have run after `after`, since that checkpoint was late or failed, or its agent was gone."""
    home: bytes | None = None
    """The object with the stamps of the home folder before the call, until they have been compared."""

    @property
    def is_routine(self) -> bool:
        """Whether it only runs tests, a formatter or the like."""
        return bool(self.runs) and all(run.kind == "routine" for run in self.runs)

    @property
    def session(self) -> SessionKey:
        return SessionKey(self.agent, self.session_id)

    @property
    def title(self) -> str:
        """Return a name for people, such as "Bash(make test)"."""
        subject = shorten_command(self.command or ", ".join(self.paths), 80)
        return f"{self.tool_name}({subject})" if subject else self.tool_name

    @property
    def has_changes(self) -> bool:
        """Return whether anything changed while the call ran. The change need not be the call's own."""
        return self.before is not None and self.after is not None and self.before != self.after

    @property
    def may_have_an_effect(self) -> bool:
        return bool(self.has_changes or self.uncaptured or self.task or self.status == "open" or self.has_a_gap)

    @property
    def has_a_gap(self) -> bool:
        """Return whether the call may have run at a time that its checkpoints do not cover."""
        return (self.missed_start or self.missed_end) and self.status != "denied"

    def to_public(self) -> Call:
        return Call(
            call_id=self.call_id,
            agent=self.agent,
            session_id=self.session_id,
            turn_id=self.turn_id,
            subagent=self.subagent,
            tool_name=self.tool_name,
            command=self.command,
            status=self.status,
            paths=self.paths,
            started_at=datetime_from_ns(self.started),
        )


_SELECT = f"SELECT {columns_of(CallRow)} FROM calls"


CallColumns = dict[str, str | None]
"""The columns that are known at the start of a call, encoded as the table holds them."""


def encode_call(
    *,
    call_id: str,
    subagent: str | None,
    tool_name: str,
    command: str | None,
    paths: list[str],
    owns: list[str] | None,
    touches: list[Touch],
    runs: list[StoredRun],
    other_roots: list[Root],
    fingerprint: str,
    action: str | None,
    task: str | None,
    agent_process: str | None,
) -> CallColumns:
    return {
        "call_id": call_id,
        "subagent": subagent,
        "tool_name": tool_name,
        "command": clip_text(command),
        "paths": json.dumps(paths),
        "owns": json.dumps(owns),
        "touches": json.dumps(list(map(astuple, touches))),
        "runs": json.dumps(runs),
        "other_roots": json.dumps([root.to_json() for root in other_roots]),
        "fingerprint": fingerprint,
        "action": action,
        "task": task,
        "agent_process": agent_process,
    }


def _decode_loss(text: str) -> Loss:
    names, commits = json.loads(text)
    return Loss(names, [LostCommit(*commit) for commit in commits])


class Calls:
    """The calls of one root. Each list of calls has the newest first."""

    def __init__(self, database: Database, root: bytes) -> None:
        self._database = database
        self._root = root

    def _select(self, where: str, *values: object, limit: int = -1) -> list[CallRow]:
        rows = self._database.named_rows(
            f"{_SELECT} WHERE root = ? AND ({where}) ORDER BY seq DESC LIMIT ?", self._root, *values, limit
        )
        for row in rows:
            row.update(paths=json.loads(row["paths"]), owns=json.loads(row["owns"]), waited=bool(row["waited"]))
            row.update(missed_start=bool(row["missed_start"]), missed_end=bool(row["missed_end"]))
            row.update(touches=[Touch(*touch) for touch in json.loads(row["touches"])])
            row.update(uncaptured=[Uncaptured(*uncaptured) for uncaptured in json.loads(row["uncaptured"])])
            row.update(other_roots=[Root.from_json(root) for root in json.loads(row["other_roots"])])
            row.update(runs=[StoredRun(*run) for run in json.loads(row["runs"])])
            row.update(loss=row["loss"] and _decode_loss(row["loss"]))
        return [CallRow(**row) for row in rows]

    def newest(self, limit: int) -> list[CallRow]:
        return self._select("1", limit=limit)

    def before(self, seq: int, limit: int) -> list[CallRow]:
        return self._select("seq < ?", seq, limit=limit)

    def among(self, seqs: Collection[int]) -> list[CallRow]:
        return self._select("seq IN (SELECT value FROM json_each(?))", json.dumps(list(seqs)))

    def under_way(self, session: SessionKey | None = None) -> list[CallRow]:
        return [call for call in self._select(UNDER_WAY) if session in (None, call.session)]

    def of_session(self, session: SessionKey, limit: int = -1) -> list[CallRow]:
        return self._select(OF_SESSION, *session, limit=limit)

    def of_turn(self, session: SessionKey, turn_id: str | None) -> list[CallRow]:
        return self._select(f"{OF_SESSION} AND turn_id IS ?", *session, turn_id)

    def with_id(self, session: SessionKey, call_id: str, limit: int = -1) -> list[CallRow]:
        """Return the calls with this id. There can be several, since some hosts number their calls anew in
        each turn.
        """
        return self._select(f"call_id = ? AND {OF_SESSION}", call_id, *session, limit=limit)

    def with_changes(self, ended_after_checkpoint: int = 0, limit: int = -1) -> list[CallRow]:
        return self._select("after > ? AND after != before", ended_after_checkpoint, limit=limit)

    def with_a_task(self, session: SessionKey, limit: int) -> list[CallRow]:
        """Return the session's calls whose command may have gone on after their end."""
        return self._select(f"{OF_SESSION} AND task IS NOT NULL AND after IS NOT NULL", *session, limit=limit)

    def with_stamps_of_home(self, session: SessionKey) -> list[CallRow]:
        return self._select(f"home IS NOT NULL AND {OF_SESSION}", *session)

    def with_run(self, action: str) -> list[CallRow]:
        return self._select("instr(runs, ?) AND status NOT IN ('denied', 'abandoned')", action)

    def any_with_changes_since(self, time_ns: int) -> bool:
        return bool(self._select("started > ? AND after != before", time_ns, limit=1))

    def overlapping(self, call: CallRow) -> list[CallRow]:
        """Return the calls that ran at the same time as `call`.

        A call that never ended counts as still running, unless its turn has given up on it.
        """
        # This is a union of two queries, so that each can use an index.
        still_at_work = f"SELECT seq FROM calls WHERE ended > ? UNION ALL SELECT seq FROM calls WHERE {UNDER_WAY}"
        return self._select(
            f"seq != ? AND started < ? AND seq IN ({still_at_work})",
            call.seq,
            call.ended or time.time_ns(),
            call.started,
        )

    def overlapping_in_other_roots(self, call: CallRow) -> list[CallRow]:
        sql = "SELECT DISTINCT root FROM calls WHERE root != ? AND started < ? AND ended > ?"
        roots = self._database.rows(sql, self._root, call.ended or time.time_ns(), call.started)
        return [other for (root,) in roots for other in Calls(self._database, root).overlapping(call)]

    def in_pages(self) -> Iterator[CallRow]:
        """Yield all calls. They are read in pages, since most callers need only the newest few."""
        older_than = sys.maxsize
        while page := self.before(older_than, 50):
            yield from page
            older_than = page[-1].seq

    def spanning(self, checkpoint: int) -> list[CallRow]:
        """Return the calls that began before this checkpoint, and ended with it or later."""
        return self._select("before < ? AND after >= ?", checkpoint, checkpoint)

    def recent_sessions(self) -> list[SessionKey]:
        """Return the sessions that have begun a turn or a call in the last twelve hours."""
        return self.sessions(started_after=time.time_ns() - 12 * 3600 * 10**9)

    def sessions(self, started_after: int = 0) -> list[SessionKey]:
        select = "SELECT agent, session_id FROM {} WHERE root = ?1 AND started > ?2"
        sql = f"{select.format('calls')} UNION {select.format('turns')}"
        return [SessionKey(*row) for row in self._database.rows(sql, self._root, started_after)]

    def ids_matching(self, unit: Unit, name: str) -> list[tuple[SessionKey, str]]:
        """Return each session and id of this unit for which `name` is a prefix of the id, or is the full name."""
        column, full_name = f"{unit}_id", "replace(agent, '/', '%2F') || '/' || replace(session_id, '/', '%2F')"
        if unit != "session":
            full_name += f" || '/' || {column}"
        fits = f"root = ?2 AND (instr({column}, ?1) = 1 OR {full_name} = ?1)"
        tables = ("calls",) if unit == "call" else ("calls", "turns")
        sql = " UNION ".join(
            f"SELECT DISTINCT agent, session_id, {column} FROM {table} WHERE {fits}" for table in tables
        )
        rows = self._database.rows(sql, storable(name), self._root)
        return [(SessionKey(agent, session_id), found) for agent, session_id, found in rows]

    def add(self, session: SessionKey, turn_id: str | None, columns: CallColumns) -> int:
        """Return the number of a new, open call."""
        started = time.time_ns()
        return self._database.insert(
            "calls", root=self._root, **session._asdict(), turn_id=turn_id, status="open", started=started, **columns
        )

    def mark_start_as_missed(self, seq: int, started: int) -> None:
        self._database.update("calls", seq, missed_start=True, started=started)

    def set_last_seen(self, seq: int, checkpoint: int) -> None:
        self._database.update("calls", seq, last_seen=checkpoint)

    def set_before(self, seq: int, checkpoint: int, notes: bytes, named: list[Uncaptured]) -> None:
        self._database.update("calls", seq, before=checkpoint, notes_before=notes, uncaptured=json.dumps(named))

    def set_home(self, seq: int, stamps: bytes | None) -> None:
        self._database.update("calls", seq, home=stamps)

    def set_other_roots(self, seq: int, roots: list[Root]) -> None:
        self._database.update("calls", seq, other_roots=json.dumps([root.to_json() for root in roots]))

    def set_uncaptured(self, seq: int, lost: list[Uncaptured]) -> None:
        self._database.update("calls", seq, uncaptured=json.dumps(lost))

    def widen(self, seq: int, started: int) -> None:
        """Let the call own every change since `started`, which is when it began in the agent's own root."""
        self._database.update("calls", seq, owns="null", started=started)

    def set_loss(self, seq: int, loss: Loss) -> None:
        self._database.update("calls", seq, loss=json.dumps(loss))

    def set_status(self, seq: int, status: CallStatus) -> None:
        self._database.update("calls", seq, status=status)

    def mark_as_waiting(self, seq: int) -> None:
        self._database.update("calls", seq, waited=True)

    def end(
        self, seq: int, status: CallStatus, checkpoint: int, lost: list[Uncaptured], task: str | None = None
    ) -> None:
        ended, uncaptured = time.time_ns(), json.dumps(lost)
        self._database.update(
            "calls",
            seq,
            status=status,
            after=checkpoint,
            ended=ended,
            task=task,
            uncaptured=uncaptured,
            missed_end=False,
        )

    def end_without_checkpoint(self, call: CallRow, status: CallStatus, ended: int, task: str | None) -> None:
        """End the call with the last checkpoint at which it was known to run."""
        after = call.last_seen or call.before
        self._database.update(
            "calls", call.seq, status=status, after=after, ended=ended, task=task, uncaptured="[]", missed_end=True
        )

    def set_missing_turn(self, session: SessionKey, turn_id: str) -> None:
        sql = f"UPDATE calls SET turn_id = ? WHERE root = ? AND {OF_SESSION} AND turn_id IS NULL"
        self._database.run(sql, turn_id, self._root, *session)

    def delete(self, seq: int) -> None:
        self._database.run("DELETE FROM calls WHERE seq = ?", seq)

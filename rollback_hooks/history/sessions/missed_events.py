"""Events that a root's store could not take, because it was locked, slow or broken.

Each waits in a small file, which needs no lock, until the store is next used. Without them a turn would leave no
trace, and an undo would take the one before it for the last.
"""

import json
import os
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from rollback_hooks.base.model.events import Event, EventKind
from rollback_hooks.base.model.records import CallStatus
from rollback_hooks.base.system import locations
from rollback_hooks.base.system.files import TEMPORARY_PREFIX, temporary_name
from rollback_hooks.history.sessions import tracking
from rollback_hooks.history.sessions.call_fields import columns_of_call
from rollback_hooks.history.sessions.last_event import DOCTOR_SESSION
from rollback_hooks.history.sessions.root_event import RootEvent
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.calls import CallColumns, CallRow
from rollback_hooks.workspace.store.turns import SessionKey, clip_text
from rollback_hooks.workspace.workspace import Workspace


@dataclass(frozen=True, slots=True)
class _MissedEvent:
    kind: EventKind
    at: int
    agent: str
    session_id: str
    reason: str | None
    turn_id: str | None
    turn_started: int | None
    """When the turn began, or None if the host has not reported that."""
    prompt: str | None
    new_id: str
    call_id: str | None
    fingerprint: str
    call: CallColumns | None
    status: CallStatus
    """The call's status after this event."""
    background_task: str | None

    @property
    def session(self) -> SessionKey:
        return SessionKey(self.agent, self.session_id)


def _folder(root: Path) -> str:
    # This folder lies among the sessions' folders, so that it is deleted like them after a long idle time.
    return f"{locations.data_home()}/sessions/missed-{locations.name_for(root)}"


def keep_missed_event(event: Event, root_event: RootEvent, arrived: int, *, is_denied: bool) -> None:
    """Write the event to a file of its own. `arrived` is when it reached us."""
    if event.kind == "session_started" or event.session_id.startswith(DOCTOR_SESSION):
        return
    is_a_prompt = event.kind == "turn_started"
    missed = _MissedEvent(
        kind=event.kind,
        at=arrived,
        agent=event.agent,
        session_id=event.session_id,
        reason=event.reason,
        turn_id=root_event.new_id if is_a_prompt else root_event.turn.id if root_event.turn else event.turn_id,
        turn_started=arrived if is_a_prompt else root_event.turn.started if root_event.turn else None,
        prompt=clip_text(event.prompt),
        new_id=root_event.new_id,
        call_id=event.call_id,
        fingerprint=event.fingerprint,
        call=columns_of_call(event, root_event) if event.kind in ("before_tool", "after_tool", "tool_failed") else None,
        status="denied" if is_denied else tracking.status_after(event),
        background_task=event.background_task,
    )
    locations.private_folder("sessions")
    os.makedirs(folder := _folder(root_event.root.path), mode=0o700, exist_ok=True)
    temporary = Path(folder, temporary_name())
    temporary.write_text(json.dumps(asdict(missed)))
    temporary.replace(f"{folder}/{time.time_ns()}-{os.getpid()}")


def record_missed_events(workspace: Workspace) -> None:
    """Move the events that wait for this root into its store. This takes the lock only if there are some."""
    if not _waiting_files(workspace.root) or not workspace.store.database.writable:
        return
    store = workspace.store
    with store.lock(), store.transaction():
        for file in _waiting_files(workspace.root):
            # A power cut can leave a file empty, and a hook deletes its files just after it has let go of the lock.
            with suppress(FileNotFoundError, json.JSONDecodeError):
                _record(store, _MissedEvent(**json.loads(file.read_bytes())))
            store.database.after_commit(partial(file.unlink, missing_ok=True))


def _waiting_files(root: Path) -> list[Path]:
    folder = _folder(root)
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return [Path(folder, name) for name in sorted(names) if not name.startswith(TEMPORARY_PREFIX)]


def _record(store: StoreTables, missed: _MissedEvent) -> None:
    """Write a missed event to the store. Recording an event twice changes nothing."""
    _start_turn(store, missed)
    call = tracking.find_call_by(store, missed.session, missed.call_id, missed.fingerprint)
    if missed.kind == "before_tool":
        _begin_call(store, missed)
    elif missed.kind in ("after_tool", "tool_failed") and (call := call or _begin_call(store, missed)).ended is None:
        store.calls.end_without_checkpoint(call, missed.status, missed.at, missed.background_task or call.task)
    elif missed.kind == "permission_requested" and call:
        store.calls.mark_as_waiting(call.seq)
    elif missed.kind in ("turn_ended", "session_ended"):
        _end_calls(store, missed)
        tracking.end_turn(store, missed.session, missed.new_id)


def _start_turn(store: StoreTables, missed: _MissedEvent) -> None:
    if missed.turn_id is None or missed.turn_started is None or missed.kind not in ("turn_started", "before_tool"):
        return
    latest = store.turns.latest(missed.session)
    if latest is None or (latest.turn_id != missed.turn_id and latest.started < missed.turn_started):
        _end_calls(store, missed)
        tracking.start_turn(store, missed.session, missed.turn_id, missed.prompt, missed.turn_started)


def _begin_call(store: StoreTables, missed: _MissedEvent) -> CallRow:
    """Return the call's row. A scan that ended after the deadline may have written it already."""
    assert missed.call is not None
    known = [call for call in store.calls.with_id(missed.session, missed.new_id) if call.started >= missed.at]
    turn_id = store.turns.latest_id(missed.session) or missed.turn_id
    if known:
        seq = known[-1].seq
    elif (duplicate := _open_duplicate(store, missed)) is not None:
        return duplicate
    else:
        seq = store.calls.add(missed.session, turn_id, missed.call)
    store.calls.mark_start_as_missed(seq, missed.at)
    if missed.status == "denied":
        store.calls.set_status(seq, "denied")
    return store.calls.among([seq])[0]


def _open_duplicate(store: StoreTables, missed: _MissedEvent) -> CallRow | None:
    """Return the call if a second installation of the hook has begun it."""
    calls = store.calls.with_id(missed.session, missed.new_id, limit=1)
    return next((call for call in calls if call.status == "open" and call.fingerprint == missed.fingerprint), None)


def _end_calls(store: StoreTables, missed: _MissedEvent) -> None:
    ends_all, ended_in_order = missed.kind == "session_ended", missed.kind == "turn_ended"
    for call in store.calls.under_way(missed.session):
        if call.started > missed.at or not (ends_all or tracking.ends_with_its_turn(call)):
            continue
        was_cut_off = missed.reason == "interrupted" or not (ended_in_order or call.waited)
        if was_cut_off and call.status == "open":
            store.calls.end_without_checkpoint(call, "interrupted", missed.at, call.task)
        else:
            tracking.give_up_on(store, [call], were_refused=missed.reason == "refused")

"""Follow a session's turns and calls from event to event. Call each function in a transaction."""

import secrets

from rollback_hooks.base.model.events import Event
from rollback_hooks.base.model.records import CallStatus
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.store.turns import SessionKey

KILLED = "process died"
"""The reason for a session's end when the service, and not the agent, found out that it had ended."""


def session_of(event: Event) -> SessionKey:
    return SessionKey(event.agent, event.session_id)


def make_id() -> str:
    """Return a new id for a turn or a call to which the host gives none."""
    return secrets.token_hex(6)


def current_turn(store: StoreTables, event: Event) -> str | None:
    """Return the id of the turn that a person's last prompt began. Hosts also give ids to their own prompts."""
    return store.turns.latest_id(session_of(event)) or event.turn_id


def find_call(store: StoreTables, event: Event) -> CallRow | None:
    """Return the event's call. If the event has no call id, that is the oldest open call with the same input."""
    return find_call_by(store, session_of(event), event.call_id, event.fingerprint)


def find_call_by(store: StoreTables, session: SessionKey, call_id: str | None, fingerprint: str) -> CallRow | None:
    if call_id is not None:
        return next(iter(store.calls.with_id(session, call_id, limit=1)), None)
    oldest_first = reversed(store.calls.under_way(session))
    return next((call for call in oldest_first if call.status == "open" and call.fingerprint == fingerprint), None)


def status_after(event: Event) -> CallStatus:
    """Return the status that a tool's event gives its call."""
    if event.kind == "after_tool":
        return "background" if event.background_task else "done"
    return "failed" if event.kind == "tool_failed" else "open"


def start_turn(
    store: StoreTables, session: SessionKey, turn_id: str, prompt: str | None, started: int | None = None
) -> None:
    # With the hook installed twice, the event comes twice.
    if turn_id == store.turns.latest_id(session):
        return
    give_up_on(store, [call for call in store.calls.under_way(session) if ends_with_its_turn(call)])
    store.turns.end_all(session)
    store.turns.add(session, turn_id, prompt, started)


def end_turn(store: StoreTables, session: SessionKey, new_id: str) -> None:
    # Some hosts say when a turn ends, but not when it starts.
    if store.turns.latest_id(session) is None:
        store.calls.set_missing_turn(session, new_id)
    store.turns.end_all(session)


def end_session(store: StoreTables, session: SessionKey) -> None:
    give_up_on(store, store.calls.under_way(session))
    store.turns.end_all(session)


def ends_with_its_turn(call: CallRow) -> bool:
    """Return whether the call is open and cannot outlive its turn. A subagent's call can."""
    return call.status == "open" and call.subagent is None


def give_up_on(store: StoreTables, calls: list[CallRow], *, were_refused: bool = False) -> None:
    """Close these calls without a checkpoint.

    A call that was blocked or refused gets no "after" event, and what has changed since is not its work.
    """
    for call in calls:
        if call.status != "open":
            store.calls.set_status(call.seq, "done")
        else:
            store.calls.set_status(call.seq, "denied" if were_refused and call.waited else "abandoned")

"""Record each event's turn or call, together with the checkpoint that belongs to it."""

import time

from rollback_hooks.events import Event
from rollback_hooks.records import CallStatus, Phase
from rollback_hooks.sessions import tracking
from rollback_hooks.sessions.actions import action_of, named_paths
from rollback_hooks.snapshot.record import Recorded
from rollback_hooks.snapshot.scanner import State
from rollback_hooks.store.checkpoints import Cause
from rollback_hooks.workspace import Workspace


def follow_session(workspace: Workspace, event: Event) -> None:
    """Record an event that neither begins nor ends a tool call. Those two are recorded with their checkpoints."""
    if event.kind not in ("turn_started", "permission_requested", "turn_ended", "session_ended"):
        return
    store = workspace.store
    with store.transaction():
        if event.kind == "turn_started":
            tracking.start_turn(store, event)
        elif event.kind == "turn_ended":
            _end_turn(workspace, event)
        elif event.kind == "session_ended":
            tracking.end_session(store, tracking.session_of(event))
        elif call := tracking.find_call(store, event):
            store.calls.mark_as_waiting(call.seq)
    workspace.announce_new_checkpoints()


def begin_call(workspace: Workspace, event: Event) -> tuple[State, Recorded] | None:
    """None if the call has begun already. A hook can be installed twice: for the user, the project, or as a plugin."""
    store = workspace.store
    with workspace.recording():
        known = tracking.find_call(store, event) if event.call_id else None
        if known and known.status == "open" and known.fingerprint == event.fingerprint:
            return None
        state = workspace.scan()
        # Once the agent has stopped waiting, the tool may have written already.
        phase: Phase = "during" if event.expires is not None and time.time() >= event.expires else "before"
        call = _add_call(workspace, event)
        recorded = workspace.record(state, _cause(workspace, event, phase, call, event.tool_name))
        store.calls.set_before(call, recorded.checkpoint.seq)
        return state, recorded


def end_call(workspace: Workspace, event: Event) -> tuple[State, Recorded] | None:
    """None if the call has ended already."""
    store = workspace.store
    status: CallStatus = "failed" if event.kind == "tool_failed" else "background" if event.background_task else "done"
    with workspace.recording():
        known = tracking.find_call(store, event)
        if known and known.after is not None and known.status != "interrupted":
            return None
        state = workspace.scan()
        call = known.seq if known else _add_call(workspace, event)
        recorded = workspace.record(state, _cause(workspace, event, "after", call, event.tool_name))
        store.calls.end(call, status, recorded.checkpoint.seq, event.background_task)
        return state, recorded


def note_denial(workspace: Workspace, event: Event) -> None:
    """If the call stayed open, it would seem to overlap all that follow it."""
    with workspace.store.transaction():
        if call := tracking.find_call(workspace.store, event):
            workspace.store.calls.set_status(call.seq, "denied")


def _end_turn(workspace: Workspace, event: Event) -> None:
    store, session = workspace.store, tracking.session_of(event)
    under_way = store.calls.under_way(session)
    unfinished = [call for call in under_way if tracking.ends_with_its_turn(call)]
    if event.reason == "interrupted" and unfinished:
        # Esc sends no "after" event, though the command may have done half of its work.
        saved = workspace.checkpoint(_cause(workspace, event, "after", unfinished[0].seq, unfinished[0].tool_name))
        for call in unfinished:
            store.calls.end(call.seq, "interrupted", saved.checkpoint.seq)
    else:
        tracking.give_up_on(store, unfinished)
    if background := [call for call in under_way if call.status == "background"]:
        workspace.checkpoint(_cause(workspace, event, "during", background[0].seq, background[0].tool_name))
    for call in background:
        if event.running_tasks is not None and call.task not in event.running_tasks:
            store.calls.set_status(call.seq, "done")
    tracking.end_turn(store, session)


def _add_call(workspace: Workspace, event: Event) -> int:
    named = named_paths(workspace, event)
    return workspace.store.calls.add(
        tracking.session_of(event),
        turn_id=tracking.current_turn(workspace.store, event),
        call_id=event.call_id or tracking.make_id(),
        subagent=event.subagent,
        tool_name=event.tool_name or "tool",
        command=event.command,
        paths=named or list(event.paths),
        owns=named or list(event.paths) or None,
        other_roots=[],
        action=action_of(event, named),
        fingerprint=event.fingerprint,
    )


def _cause(workspace: Workspace, event: Event, phase: Phase, call: int, tool_name: str | None) -> Cause:
    return Cause(
        "watch" if phase == "during" else "hook",
        phase,
        session=tracking.session_of(event),
        turn_id=tracking.current_turn(workspace.store, event),
        call=call,
        subject=f"{phase} {tool_name}",
    )

"""Look for a loss at each event, record it with its call, and tell the agent and the person."""

from rollback_hooks.base.model.events import Event, Outcome
from rollback_hooks.base.model.markers import hookimpl
from rollback_hooks.history.losses.background import find_background_loss
from rollback_hooks.history.losses.finding import Finding, find_loss
from rollback_hooks.history.losses.removed_worktrees import record_removal
from rollback_hooks.history.sessions.tracking import KILLED, find_call, session_of
from rollback_hooks.hooks.builtin.alarm_messages import (
    tell_of_background_loss,
    tell_of_further_loss,
    tell_of_loss,
    tell_of_removed_worktree,
    undoes_all_of,
)
from rollback_hooks.hooks.builtin.session import InternalSession
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.workspace import Workspace

_RECENT_CALLS = 10


@hookimpl
def before_tool(event: Event, session: InternalSession) -> Outcome:
    return _report(event, session, [])


@hookimpl
def after_tool(event: Event, session: InternalSession) -> Outcome:
    # With the hook installed twice, the event comes twice.
    ended = _call_ended_by(session.workspace.store, event)
    return _report(event, session, [call for call in ended if call.loss is None])


tool_failed = after_tool


@hookimpl
def turn_ended(event: Event, session: InternalSession) -> Outcome:
    """Return the alarms for calls that were cut off, and so had no "after" event."""
    store = session.workspace.store
    recent = store.calls.of_session(session_of(event), _RECENT_CALLS)
    cut_off = [call for call in recent if call.status == "interrupted"]
    if event.reason == KILLED:
        # Nobody is there to hear of it, until the session is taken up again.
        return _report(event, session, [call for call in cut_off if call.loss is None])
    fresh = [call for call in cut_off if session.first_time(f"judged {call.seq}")]
    return _report(event, session, [call for call in fresh if not _was_taken_back(store, call)])


turn_started = session_ended = turn_ended


def _report(event: Event, session: InternalSession, calls: list[CallRow]) -> Outcome:
    """Return the alarms for these calls, which have just ended, and for what was lost outside any call."""
    workspace, outcome = session.workspace, Outcome()
    late = [] if event.reason == KILLED else _with_databases_seen_since(workspace.store, event, calls)
    is_here, advised = session.agent_stands_here, set()
    for call in (*calls, *late):
        if finding := _judge(workspace, event, call, is_late=call in late):
            outcome.include(tell_of_loss(workspace, event, call, finding, is_here=is_here, is_late=call in late))
            advised |= {call.call_id} if undoes_all_of(workspace, call, finding) else set()
    for call in session.calls_among_loose_files:
        if finding := _judge(loose := workspace.pool.loose(), event, call, is_late=False):
            # One undo takes back the call in every root.
            if call.call_id in advised:
                outcome.include(tell_of_further_loss(loose, event, finding))
            else:
                outcome.include(tell_of_loss(loose, event, call, finding, is_here=False))
    removal = record_removal(workspace, event) if event.kind in ("turn_ended", "session_ended") else None
    if not workspace.config.alarm:
        return outcome
    if removal:
        outcome.include(tell_of_removed_worktree(workspace, event, removal))
    loss = None if event.kind == "session_ended" else find_background_loss(workspace, event)
    if loss and session.first_time(f"lost in the background {loss.saved.seq} {loss.finding.names!a}"):
        outcome.include(tell_of_background_loss(workspace, event, loss, is_here=session.agent_stands_here))
    return outcome


def _judge(workspace: Workspace, event: Event, call: CallRow, *, is_late: bool) -> Finding | None:
    """Return the call's loss, if it is to be told. If `is_late`, only a loss in a database is still news."""
    finding = find_loss(workspace, call)
    if finding is None or (is_late and not finding.databases):
        return None
    # It is recorded in any case, since a rollback blames the call by it.
    with workspace.store.transaction():
        workspace.store.calls.set_loss(call.seq, finding.to_stored())
        # A count in the background may have ended only just now, after the late ones were collected.
        for row in workspace.store.databases.of_call(call.seq):
            if row.name in finding.databases:
                workspace.store.databases.update(row.seq, is_judged=True)
    return finding if workspace.config.alarm and event.reason != KILLED else None


def _with_databases_seen_since(store: StoreTables, event: Event, judged_now: list[CallRow]) -> list[CallRow]:
    """Return the session's earlier calls whose databases could only be looked at after their end."""
    rows = store.databases.not_judged()
    calls = store.calls.among([row.call or 0 for row in rows]) if rows else []
    own = {call.seq: call for call in calls if call.session == session_of(event)}
    if rows := [row for row in rows if row.call in own]:
        with store.transaction():
            for row in rows:
                store.databases.update(row.seq, is_judged=True)
    # Calls that ran side by side have the same two ends, and one alarm is enough.
    last = {(row.name, row.before, row.after): own[row.call or 0] for row in rows}
    ended = {call.seq: call for call in last.values() if call.ended and not _was_taken_back(store, call)}
    now = {(row.name, row.before, row.after) for row in rows if any(row.call == call.seq for call in judged_now)}
    return list({call.seq: call for ends, call in last.items() if call.seq in ended and ends not in now}.values())


def _call_ended_by(store: StoreTables, event: Event) -> list[CallRow]:
    if event.call_id is not None:
        return list(filter(None, [find_call(store, event)]))
    recent = store.calls.of_session(session_of(event), _RECENT_CALLS)
    alike = [call for call in recent if call.fingerprint == event.fingerprint]
    return sorted(alike, key=lambda call: call.ended or 0)[-1:]


def _was_taken_back(store: StoreTables, call: CallRow) -> bool:
    later = store.restores.between(call.ended or 0, None)
    return any(call.seq in restore.details.calls and not restore.redone for restore in later)

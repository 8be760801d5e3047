"""Make the agent whose work was taken back explain it, without ever trapping that agent."""

from rollback_hooks.base.masking import shorten_command
from rollback_hooks.base.model.events import Event
from rollback_hooks.base.strings import shorten, summarize_names
from rollback_hooks.history.lessons.lessons import Lessons
from rollback_hooks.history.sessions.commands import command_for_agent
from rollback_hooks.history.sessions.tracking import session_of
from rollback_hooks.workspace.log.answers import FLAGS_TO_FILL_IN
from rollback_hooks.workspace.log.entry import Regression
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.store.notices import ALL_SESSIONS
from rollback_hooks.workspace.workspace import Workspace


def entry_to_remind_of(workspace: Workspace, lessons: Lessons, event: Event, kind: str) -> Regression | None:
    """Return a pending entry of this agent that has had no reminder of this kind yet, and count the reminder."""
    notices, session = workspace.store.notices, session_of(event)
    for entry in lessons.pending:
        reminders, this_call = f"entry {entry.key} {kind}", f"entry {entry.key} denied {event.call_id}"
        # With the hook installed twice, each event comes twice, and is one reminder.
        if event.call_id and notices.count(session, this_call) == 1:
            notices.add(session, this_call)
            return entry
        is_due = event.agent in (entry.agent or "").split(", ") and not notices.count(ALL_SESSIONS, reminders)
        if is_due and not _is_bystander(workspace, entry, event):
            notices.add(ALL_SESSIONS, reminders)
            notices.add(session, this_call)
            return entry
    return None


def _is_bystander(workspace: Workspace, entry: Regression, event: Event) -> bool:
    """Return whether this session was at work beside the one whose work was taken back.

    A session of the same agent that starts later is no bystander, and must also complete the entry.
    """
    store = workspace.store
    restores = store.restores.with_entry(entry.key)
    if not restores:
        return False
    undone = {seq for restore in restores for seq in restore.details.blamed_calls}
    earlier = [call for call in store.calls.of_session(session_of(event)) if call.started < restores[0].at]
    return bool(earlier) and undone.isdisjoint(call.seq for call in earlier)


def demand(workspace: Workspace, event: Event, entry: Regression) -> str:
    files = f" (files: {summarize_names(list(entry.paths))})" if entry.paths else ""
    reason = f' They said: "{shorten(entry.reason, 300)}".' if entry.reason else ""
    return (
        f"Entry {entry.number} of the regression log is pending. {_who_took_back_what(workspace, event, entry)}{files}."
        f"{reason} If you do not know the cause, ask the user, and do not guess. "
        "Put your own answers into this, then run:\n"
        f"{command_for_agent(workspace, event)} regressions explain {entry.number} {FLAGS_TO_FILL_IN}"
    )


def _who_took_back_what(workspace: Workspace, event: Event, entry: Regression) -> str:
    restores = workspace.store.restores.with_entry(entry.key)
    calls = workspace.store.calls.among([seq for restore in restores for seq in restore.details.blamed_calls])
    changing = [call for call in reversed(calls) if call.may_have_an_effect]
    if not changing:
        return shorten(entry.what, 120)
    if asked_by := restores[0].details.asked_by:
        who = "You" if tuple(asked_by) == session_of(event) else f"Another session of {shorten(asked_by[0], 40)}"
    else:
        who = "The user" if entry.prompted else f"A check ({shorten(entry.what, 120)})"
    changing.sort(key=lambda call: call.loss is None)
    return f"{who} took back {summarize_names(list(map(_name_of, changing)), 4)}"


def _name_of(call: CallRow) -> str:
    return f"{call.tool_name}({shorten_command(call.command or ', '.join(call.paths), 80)})"

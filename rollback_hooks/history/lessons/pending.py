"""Ask the session whose work was taken back to explain it, once."""

from collections.abc import Iterable

from rollback_hooks.base.model.events import Event
from rollback_hooks.base.strings import shorten, summarize_names
from rollback_hooks.history.lessons.lessons import Lessons
from rollback_hooks.history.sessions.commands import command_for_agent
from rollback_hooks.history.sessions.tracking import session_of
from rollback_hooks.workspace.log.answers import FLAGS_TO_FILL_IN
from rollback_hooks.workspace.log.entry import Regression
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.turns import SessionKey
from rollback_hooks.workspace.workspace import Workspace


def assign(store: StoreTables, entry: Regression, sessions: Iterable[SessionKey]) -> None:
    """Record that these sessions' work went back, so that each is asked for the entry's cause."""
    for session in sessions:
        store.notices.add(session, f"entry {entry.key} due")


def is_due(store: StoreTables, entry: Regression, session: SessionKey) -> bool:
    return bool(store.notices.count(session, f"entry {entry.key} due"))


def entry_to_ask_for(workspace: Workspace, lessons: Lessons, event: Event) -> Regression | None:
    """Return a pending entry of this session that it has not been asked for yet, and count the request."""
    notices, session = workspace.store.notices, session_of(event)
    for entry in (entry for entry in lessons.pending if is_due(workspace.store, entry, session)):
        this_call = f"entry {entry.key} denied {event.call_id}"
        # With the hook installed twice, each event comes twice, and is one request.
        is_the_second_copy = event.call_id and notices.count(session, this_call) == 1
        if is_the_second_copy or notices.first_time(session, f"entry {entry.key} asked"):
            notices.add(session, this_call)
            return entry
    return None


def mention(workspace: Workspace, event: Event, entry: Regression) -> str:
    """Return the request for the entry's cause, or only a line about it if the work was another session's."""
    if is_due(workspace.store, entry, session_of(event)):
        return demand(workspace, event, entry)
    return f"Entry {entry.number} of the regression log has no cause yet: {shorten(entry.what, 120)}."


def demand(workspace: Workspace, event: Event, entry: Regression) -> str:
    return request_for_the_cause(workspace, session_of(event), entry, command_for_agent(workspace, event))


def request_for_the_cause(workspace: Workspace, session: SessionKey, entry: Regression, program: str) -> str:
    """Return the request. It names the prompt and the calls, since the model may no longer have them."""
    files = f" (files: {summarize_names(list(entry.paths))})" if entry.paths else ""
    reason = f' They said: "{shorten(entry.reason, 300)}".' if entry.reason else ""
    happened = _who_took_back_what(workspace, session, entry)
    return (
        f"Entry {entry.number} of the regression log is pending. {happened}{files}."
        f"{reason} If you do not know the cause, ask the user, and do not guess. "
        "Put your own answers into this, then run:\n"
        f"{program} regressions explain {entry.number} {FLAGS_TO_FILL_IN}"
    )


def _who_took_back_what(workspace: Workspace, session: SessionKey, entry: Regression) -> str:
    restores = workspace.store.restores.with_entry(entry.key)
    calls = workspace.store.calls.among([seq for restore in restores for seq in restore.details.blamed_calls])
    changing = [call for call in reversed(calls) if call.may_have_an_effect]
    if not changing:
        return shorten(entry.what, 120)
    if asked_by := restores[0].details.asked_by:
        who = "You" if tuple(asked_by) == session else f"Another session of {shorten(asked_by[0], 40)}"
    else:
        who = "The user" if entry.prompted else f"A check ({shorten(entry.what, 120)})"
    changing.sort(key=lambda call: call.loss is None)
    prompt = workspace.store.turns.prompt(changing[0].session, changing[0].turn_id)
    occasion = f', made for the prompt "{shorten(prompt, 200)}"' if prompt else ""
    return f"{who} took back {summarize_names([call.title for call in changing], 4)}{occasion}"

"""Make the agent whose work was taken back explain it, without ever trapping that agent."""

import shlex
from pathlib import Path

from rollback_hooks.base import locations
from rollback_hooks.base.strings import shorten, summarize_names
from rollback_hooks.events import Event
from rollback_hooks.learning.lessons import Lessons
from rollback_hooks.regressions.entry import Regression
from rollback_hooks.sessions.tracking import session_of
from rollback_hooks.store.notices import ALL_SESSIONS
from rollback_hooks.workspace import Workspace

MOST_DENIALS = 3


def entry_to_remind_of(workspace: Workspace, lessons: Lessons, event: Event, kind: str, most: int) -> Regression | None:
    """A pending entry of this agent's that has had fewer than `most` reminders of a kind. This one is counted."""
    notices, session = workspace.store.notices, session_of(event)
    for entry in lessons.pending:
        reminders, this_call = f"entry {entry.key} {kind}", f"entry {entry.key} denied {event.call_id}"
        # With the hook installed twice, each event comes twice, and is one reminder.
        if event.call_id and notices.count(session, this_call) == 1:
            notices.add(session, this_call)
            return entry
        is_due = event.agent in (entry.agent or "").split(", ") and notices.count(ALL_SESSIONS, reminders) < most
        if is_due and not _is_bystander(workspace, entry, event):
            notices.add(ALL_SESSIONS, reminders)
            notices.add(session, this_call)
            return entry
    return None


def _is_bystander(workspace: Workspace, entry: Regression, event: Event) -> bool:
    """Whether this session was at work beside the one whose work was taken back.

    A session of the same agent that starts later is no bystander, and must also complete the entry.
    """
    store = workspace.store
    restores = store.restores.with_entry(entry.key)
    if not restores:
        return False
    undone = {seq for restore in restores for seq in restore.details.calls}
    earlier = [call for call in store.calls.of_session(session_of(event)) if call.started < restores[0].at]
    return bool(earlier) and undone.isdisjoint(call.seq for call in earlier)


def demand(workspace: Workspace, event: Event, entry: Regression) -> str:
    command, folder = workspace.shell_command, Path.home() if workspace.is_loose else workspace.root
    if locations.find_root(Path(event.cwd), Path(event.launched_in or event.cwd)) != folder:
        command += f" --cwd {shlex.quote(str(folder))}"
    files = f" (files: {summarize_names(list(entry.paths))})" if entry.paths else ""
    return (
        f"Entry {entry.number} of the regression log is pending: {shorten(entry.what, 120)}"
        f"{files}. Work out what went wrong, then run:\n"
        f'{command} regressions explain {entry.number} --what "what broke" --why "the cause" '
        '--principle "the rule it tested"'
    )

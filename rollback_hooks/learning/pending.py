"""Make the agent whose work was taken back explain it, without ever trapping that agent."""

from rollback_hooks.base.strings import shorten, some
from rollback_hooks.events import Event
from rollback_hooks.learning.actions import our_command
from rollback_hooks.learning.lessons import Lessons
from rollback_hooks.library.workspace import Workspace
from rollback_hooks.regressions.entry import Regression
from rollback_hooks.sessions.tracking import session_of

MOST_DENIALS = 3


def owed(workspace: Workspace, lessons: Lessons, event: Event, kind: str, most: int) -> Regression | None:
    """A pending entry of this agent's that has had fewer than `most` reminders of a kind. This one is counted."""
    notices = workspace.store.notices
    for entry in lessons.pending:
        scope = f"entry {entry.key}"
        # With the hook installed twice, each event comes twice, and is one reminder.
        call = f"denied {event.session_id} {event.call_id}"
        if event.call_id and notices.count(scope, call) == 1:
            notices.add(scope, call)
            return entry
        is_due = event.agent in (entry.agent or "").split(", ") and notices.count(scope, kind) < most
        if is_due and not _is_bystander(workspace, entry, event):
            notices.add(scope, kind)
            notices.add(scope, call)
            return entry
    return None


def _is_bystander(workspace: Workspace, entry: Regression, event: Event) -> bool:
    """Another session of the same agent, which was at work then. One that starts later inherits the debt."""
    store = workspace.store
    restores = store.restores.select("regression = ?", entry.key)
    if not restores:
        return False
    undone = {seq for restore in restores for seq in restore.details["calls"]}
    earlier = [call for call in store.calls.of_session(session_of(event)) if call.started < restores[0].at]
    return bool(earlier) and undone.isdisjoint(call.seq for call in earlier)


def demand(workspace: Workspace, entry: Regression) -> str:
    return (
        f"Entry {entry.number} of the regression log is pending: {shorten(entry.what, 120)}"
        f"{f' (files: {some(list(entry.paths))})' * bool(entry.paths)}. Work out what went wrong, then run:\n"
        f'{our_command(workspace)} regressions explain {entry.number} --what "what broke" --why "the cause" '
        '--principle "the rule it tested"'
    )

"""Record where each session's turns begin and end, and that its agent's hooks arrive."""

from rollback_hooks.base.model.events import Event
from rollback_hooks.base.model.markers import hookimpl
from rollback_hooks.history import recording
from rollback_hooks.history.sessions.last_event import has_lost_its_store, note_arrival
from rollback_hooks.history.sessions.missed_events import record_missed_events
from rollback_hooks.hooks.builtin.session import InternalSession


@hookimpl
def session_started(event: Event, session: InternalSession) -> None:
    _catch_up(event, session)


after_tool = tool_failed = session_started


@hookimpl
def before_tool(event: Event, session: InternalSession) -> None:
    _catch_up(event, session)
    recording.join_turn(session.workspace, event, session.root_event)


@hookimpl
def turn_started(event: Event, session: InternalSession) -> None:
    _catch_up(event, session)
    recording.follow_session(session.workspace, event, session.root_event)


permission_requested = turn_ended = session_ended = turn_started


def _catch_up(event: Event, session: InternalSession) -> None:
    record_missed_events(session.workspace)
    note_arrival(session.workspace, event)
    if has_lost_its_store(session.workspace, event):
        session.workspace.warn_that_the_store_is_gone()

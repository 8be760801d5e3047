"""Around a call, look after what its checkpoints do not cover: the home folder, and files that are too large."""

import time

from rollback_hooks.base.model.events import Event, Outcome
from rollback_hooks.base.model.markers import hookimpl
from rollback_hooks.base.strings import summarize_names
from rollback_hooks.history.home import recording
from rollback_hooks.history.sessions import held_files
from rollback_hooks.history.sessions.last_event import DOCTOR_SESSION
from rollback_hooks.history.sessions.tracking import session_of
from rollback_hooks.hooks.builtin.session import InternalSession


@hookimpl
def before_tool(event: Event, session: InternalSession) -> None:
    workspace, root_event, effects = session.workspace, session.root_event, session.root_event.effects
    held_files.release(workspace, 0)
    if session.call is None or event.session_id.startswith(DOCTOR_SESSION):
        return
    if not effects.only_looks:
        held_files.hold(workspace, session.call.seq, session.call.state.notes)
    if effects.is_opaque and effects.does_more_than_run_ours and root_event.is_own:
        with workspace.warning_on_failure("The files in the home folder are not protected"):
            recording.record_before_call(workspace, session.call.seq, root_event.only_watched)


@hookimpl
def after_tool(event: Event, session: InternalSession) -> Outcome:
    workspace, outcome = session.workspace, Outcome()
    seconds = ((event.expires or 0) - time.time()) / 2
    if unfinished := held_files.release(workspace, seconds):
        outcome.warnings.append(f"{summarize_names(unfinished, 3)} is still being saved. An undo waits for that.")
    for call in reversed(workspace.store.calls.with_stamps_of_home(session_of(event))):
        recorded = None if call.status == "open" else recording.record_after_call(workspace, call, seconds)
        # Where the agent itself stands among the loose files, the alarm finds the call there.
        if recorded and not workspace.is_loose:
            session.calls_among_loose_files.append(recorded)
    return outcome


tool_failed = turn_ended = turn_started = session_ended = after_tool

"""Let the user's own check catch a bad turn before a person has to."""

import os
import signal
import subprocess
import tempfile
from contextlib import suppress

from rollback_hooks.base.errors import RollbackError
from rollback_hooks.base.strings import printable, shorten
from rollback_hooks.events import Decision, Event
from rollback_hooks.hookspecs import hookimpl
from rollback_hooks.library.store import Store, workspace_of
from rollback_hooks.regressions.entry import UNEXPLAINED
from rollback_hooks.restore.results import Explanation
from rollback_hooks.sessions.authorship import own_edits
from rollback_hooks.sessions.tracking import session_of
from rollback_hooks.sessions.work import full_name
from rollback_hooks.store.checkpoints import Cause
from rollback_hooks.workspace import Workspace

_MOST_OUTPUT = 3000
_MOST_HOLDS = 3


@hookimpl
def turn_ended(event: Event, store: Store) -> Decision | None:
    workspace = workspace_of(store)
    storage, settings = workspace.store, workspace.config.verify
    if not settings.command or event.reason:
        return None
    session = session_of(event)
    newest = storage.calls.of_session(session, limit=1)
    turn = storage.turns.latest_id(session) or next((call.turn_id for call in newest), None)
    calls = storage.calls.of_turn(session, turn)
    last = next((call for call in calls if own_edits(storage, call)), None)
    # A turn that was held ends again. Without new work, the answer would be the same.
    if last is None or not storage.notices.first_time(session_of(event), f"verified {last.seq}"):
        return None
    cause = Cause("hook", "after", session=session, turn_id=turn, subject="turn end")
    checkpoint = workspace.checkpoint(cause).checkpoint
    code, output = _run(workspace)
    if code == 0:
        with storage.transaction():
            storage.checkpoints.mark_as_good(checkpoint.seq)
        return None
    name = f"`{shorten(settings.command, 200)}`"
    # One command serves all of the user's projects. That it cannot run in this one says nothing of the turn.
    if code in (None, 126, 127):
        return Decision(
            warning=f"{name} {'timed out' if code is None else 'could not be run'}, so nothing was verified."
        )
    said = f"{name} failed after your changes (exit code {code}). The end of its output:\n{output}\n"
    outcome = ""
    if settings.on_failure == "rollback":
        answers = Explanation(f"{shorten(settings.command, 200)} failed after a turn", UNEXPLAINED, UNEXPLAINED)
        try:
            store.undo_turn(full_name("turn", session, turn), explanation=answers)
            outcome = "This turn's changes have been rolled back; `rollback-hooks redo` brings them back."
            said += outcome
        except RollbackError as error:
            said += f"This turn could not be rolled back: {error}"
    else:
        said += (
            f"Mend it, or take this turn back with:\n{workspace.shell_command} undo --turn --yes "
            '--what "what broke" --why "the cause" --principle "the rule it tested"'
        )
    storage.notices.add(session_of(event), f"failed {turn}")
    holds = event.chosen_by_model and storage.notices.count(session_of(event), f"failed {turn}") <= _MOST_HOLDS
    if holds:
        return Decision(deny=said, warning=f"{name} failed after this turn. {outcome}".strip())
    return Decision(context=said, warning=said)


def _run(workspace: Workspace) -> tuple[int | None, str]:
    """The exit code, or None after the timeout, and the end of the output."""
    settings, code = workspace.config.verify, None
    # A file, not a pipe: a server that the command leaves behind would keep a pipe open.
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            settings.command,
            shell=True,
            cwd=workspace.root,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            code = process.wait(settings.timeout)
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        output.seek(max(output.tell() - _MOST_OUTPUT, 0))
        return code, printable(output.read(_MOST_OUTPUT).decode(errors="replace").strip(), keep="\n\t")

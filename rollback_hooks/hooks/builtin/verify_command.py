"""Run the user's `[verify]` command after a turn, so that it catches a bad one before a person has to."""

import os
import signal
import subprocess
import tempfile
from contextlib import suppress

from rollback_hooks.base.errors import RollbackError
from rollback_hooks.base.model.config import Config
from rollback_hooks.base.model.events import Decision, Event
from rollback_hooks.base.model.markers import hookimpl
from rollback_hooks.base.strings import printable, shorten
from rollback_hooks.hooks.builtin.session import InternalSession
from rollback_hooks.library.store import Store
from rollback_hooks.restore.results import Explanation
from rollback_hooks.workspace.log.entry import UNEXPLAINED

_MOST_OUTPUT = 3000
_MOST_HOLDS = 3
_COULD_NOT_RUN = (126, 127)


def runs_verify_command(event: Event, settings: Config) -> bool:
    return event.kind == "turn_ended" and bool(settings.verify.command)


@hookimpl
def turn_ended(event: Event, session: InternalSession, store: Store) -> Decision | None:
    command = store.get_setting("verify.command")
    if not command or event.reason or not session.agent_stands_here:
        return None
    calls = session.calls_with_edits()
    # A turn that was sent back to work ends again. Without new work, the answer would be the same.
    if not calls or not session.first_time(f"verified {calls[0].call_id} {calls[0].started_at}"):
        return None
    saved = session.create_checkpoint()
    code, output = _run(command, store)
    if code == 0:
        store.mark_checkpoint_good(saved.id)
        return None
    name = f"`{shorten(command, 200)}`"
    # One command serves all of the user's projects. That it cannot run in this one says nothing of the turn.
    if code is None or code in _COULD_NOT_RUN:
        problem = "timed out" if code is None else "could not be run"
        return Decision(warning=f"{name} {problem}, so nothing was verified.")
    for_the_agent = f"{name} failed after your changes (exit code {code}). The end of its output:\n{output}\n"
    for_the_person = f"{name} failed after this turn."
    if store.get_setting("verify.on_failure") == "rollback":
        what_happened = _roll_back(command, session, store)
        for_the_agent += what_happened
        for_the_person += f" {what_happened}"
    else:
        for_the_agent += (
            "Mend it, or take this turn back with this command, and your own answers in it:\n"
            f"{store.shell_command} undo --turn --yes "
            '--what "what broke" --why "the cause" --principle "the rule it tested"'
        )
    if event.chosen_by_model and any(session.first_time(f"hold {n} of {session.turn}") for n in range(_MOST_HOLDS)):
        return Decision(deny=for_the_agent, warning=for_the_person)
    return Decision(context=for_the_agent, warning=for_the_agent)


def _roll_back(command: str, session: InternalSession, store: Store) -> str:
    explanation = Explanation(f"{shorten(command, 200)} failed after a turn", UNEXPLAINED, UNEXPLAINED)
    try:
        store.undo_turn(session.turn, explanation=explanation)
    except RollbackError as error:
        return f"This turn could not be rolled back: {error}"
    return "This turn's changes have been rolled back; `rollback-hooks redo` brings them back."


def _run(command: str, store: Store) -> tuple[int | None, str]:
    """Return the exit code, or None after the timeout, and the end of the output."""
    code = None
    # The output goes to a file, because a server that the command leaves behind would keep a pipe open.
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            command,
            shell=True,
            cwd=store.workspace,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            code = process.wait(store.get_setting("verify.timeout"))
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        output.seek(max(output.tell() - _MOST_OUTPUT, 0))
        return code, printable(output.read(_MOST_OUTPUT).decode(errors="replace").strip(), keep="\n\t")

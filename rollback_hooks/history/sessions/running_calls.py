"""Which open calls are still running, and whether one of them runs this command of ours."""

import os
import time

from rollback_hooks.base.system.agent_process import has_lived_since
from rollback_hooks.shell.reading import read_command
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.store.turns import SessionKey

_RESTORING_COMMANDS = ("undo", "redo", "restore", "revert", "rollback", "op", "chat", "undo-from-chat")
FORGOTTEN_AFTER = 600 * 10**9


def is_a_restore(arguments: list[str]) -> bool:
    return bool(arguments) and arguments[0] in _RESTORING_COMMANDS


def seems_to_run(call: CallRow) -> bool:
    """Return whether the call is open and recent. A host that is killed never reports the end of its call."""
    return call.status == "open" and time.time_ns() - call.started < FORGOTTEN_AFTER


def calls_that_may_run_us(store: StoreTables, *, restoring: bool = True) -> list[CallRow]:
    """Return the open calls that run one of our commands, or with `restoring`, one of our restoring commands.

    The list is empty when a person runs the command.
    """
    found = []
    for call in filter(seems_to_run, store.calls.under_way()):
        runs = read_command(call.command, "/nonexistent").runs_of_ours if call.command else []
        if any(not restoring or is_a_restore(arguments) for arguments in runs):
            found.append(call)
    return [call for call in found if is_in_the_environment(call.session)] or found


def is_in_the_environment(session: SessionKey) -> bool:
    """Return whether this process runs in the session's shell.

    A host gives its shell the session's id, in a variable that starts with the host's name.
    """
    prefix = session.agent.partition("-")[0].upper() + "_"
    return any(name.startswith(prefix) and value == session.session_id for name, value in os.environ.items())


def is_running(store: StoreTables, call: CallRow) -> bool:
    """Return whether the call is open and its agent lives.

    Where the agent's process is not known, a call counts as running for ten minutes, or until the person prompts
    another session here.
    """
    if call.status != "open":
        return False
    if (lives := has_lived_since(call.agent_process, call.started)) is not None:
        return lives
    return seems_to_run(call) and all(turn.session == call.session for turn in store.turns.started_after(call.started))


def is_the_same_call(one: CallRow, other: CallRow) -> bool:
    """Return whether two rows, perhaps of different roots, are of one call."""
    return (one.session, one.call_id) == (other.session, other.call_id)

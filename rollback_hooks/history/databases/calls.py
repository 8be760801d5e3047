"""Which calls may write to a database, and which of them are running."""

from rollback_hooks.history.sessions.running_calls import is_running, is_the_same_call, seems_to_run
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.calls import CallRow

_ONE_BATCH = 2 * 10**9
"""Calls that a model has asked for together begin within this many nanoseconds."""


def may_write_to_databases(call: CallRow) -> bool:
    """Return whether the call runs a program of which we do not know all that it does."""
    return call.owns is None and call.status != "denied"


def running_writers(store: StoreTables, besides: CallRow | None = None) -> list[CallRow]:
    """Return the running calls of any root that may write to a database.

    No host reports a call that was refused. So one that its own agent has since followed with another does not count.
    """
    found = []
    for root in store.of_each_root():
        for call in filter(may_write_to_databases, filter(seems_to_run, root.calls.under_way())):
            later = (other for other in root.calls.of_session(call.session, 10) if other.subagent == call.subagent)
            is_left_behind = any(other.started > call.started + _ONE_BATCH for other in later)
            if is_running(root, call) and not is_left_behind and not (besides and is_the_same_call(call, besides)):
                found.append(call)
    return found

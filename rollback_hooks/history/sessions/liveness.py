"""Whether a call that has not reported its end is still running. An agent that is killed never reports it."""

from rollback_hooks.base.system.agent_process import has_lived_since
from rollback_hooks.history.sessions.callers import seems_to_run
from rollback_hooks.workspace.store import OpenStore
from rollback_hooks.workspace.store.calls import CallRow


def is_running(store: OpenStore, call: CallRow) -> bool:
    """Return whether the call is open and its agent lives.

    Where the agent's process is not known, a call counts as running for ten minutes, or until the person prompts
    another session here.
    """
    if call.status != "open":
        return False
    if (lives := has_lived_since(call.agent_process, call.started)) is not None:
        return lives
    return seems_to_run(call) and all(turn.session == call.session for turn in store.turns.started_after(call.started))

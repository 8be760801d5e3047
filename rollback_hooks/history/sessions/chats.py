"""The session in whose chat a person has typed a command, and what they typed."""

import os

from rollback_hooks.base.errors import RefusedError
from rollback_hooks.workspace.store.turns import SessionKey
from rollback_hooks.workspace.workspace import Workspace


def session_of_this_chat(here: Workspace, nearby: list[Workspace], agent: str) -> SessionKey:
    """Return the session that the host names. An old host names none, so `nearby` must then have only one."""
    host = here.plugins.hosts().get(agent)
    if host and host._session_variable and (session_id := os.environ.get(host._session_variable)):
        return SessionKey(agent, session_id)
    recent = {key for root in nearby for key in root.store.calls.recent_sessions() if key.agent == agent}
    if len(recent) != 1:
        raise RefusedError(
            f"Nothing was changed, since this version of {agent} does not say which session is asking. "
            "`rollback-hooks turns` lists the turns, and `rollback-hooks undo --turn ID` takes one back."
        )
    return recent.pop()


def words_after(command: str, nearby: list[Workspace], session: SessionKey) -> str | None:
    """Return the rest of the prompt that the session is answering, or None if that is not this command.

    The words come from the prompt's hook, since a host would paste them into a shell line unquoted.
    """
    for root in nearby:
        # An old host runs the command before that hook, so the turn of a prompt that has ended is not this one.
        turn = root.store.turns.under_way(session)
        words = (root.store.turns.prompt(session, turn.turn_id) or "").split(maxsplit=1) if turn else []
        if words[:1] == [command]:
            return "".join(words[1:])
    return None

"""The session in whose chat a person has typed a command."""

import os

from rollback_hooks.base.errors import RefusedError
from rollback_hooks.workspace.store.turns import SessionKey
from rollback_hooks.workspace.workspace import Workspace

_SESSION_VARIABLES = {"claude-code": "CLAUDE_CODE_SESSION_ID"}


def session_of_this_chat(nearby: list[Workspace], agent: str) -> SessionKey:
    """An old version of a host does not tell its shell. Then there must be only one session that it can be."""
    if session_id := os.environ.get(_SESSION_VARIABLES.get(agent, "")):
        return SessionKey(agent, session_id)
    recent = {each for root in nearby for each in root.store.calls.recent_sessions() if each.agent == agent}
    if len(recent) != 1:
        raise RefusedError(
            f"Nothing was changed, since this version of {agent} does not say which session is asking. "
            "`rollback-hooks turns` lists the turns, and `rollback-hooks undo --turn ID` takes one back."
        )
    return recent.pop()

"""Relay warnings through the model, for hosts whose hooks can show a person nothing.

These hosts also send the reason for holding a turn back to us as a prompt.
"""

import json
import shlex
from collections.abc import Mapping

from rollback_hooks.base.model.events import Outcome

_MOST_CONTEXT = 10_000
_HOLD = "rollback-hooks, and not the user, says this: "
UNPROTECTED = "rollback-hooks could not run, so nothing is protected. Tell the user to reinstall it."


def or_else_reply(command: str, reply: Mapping[str, object]) -> str:
    """Return a shell command that never fails. If `command` does, it prints `reply`."""
    return f"({command}) || echo {shlex.quote(json.dumps(reply))}"


def context_with_warnings(outcome: Outcome) -> str:
    warnings = ["Tell the user this:\n" + "\n".join(outcome.warnings)] if outcome.warnings else []
    return "\n\n".join([*outcome.denials, *outcome.context, *warnings])[:_MOST_CONTEXT]


def reason_to_hold(outcome: Outcome) -> str:
    return _HOLD + context_with_warnings(outcome)


def is_our_own_prompt(prompt: str | None) -> bool:
    """Return whether the prompt is our reason for holding a turn. Such a prompt begins no new turn."""
    return (prompt or "").startswith(_HOLD)

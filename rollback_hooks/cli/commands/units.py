"""Options with a unit: durations, and --call, --turn and --session, which say how much of an agent's work is meant."""

from typing import Annotated

import typer

from rollback_hooks.base.errors import UsageError
from rollback_hooks.base.strings import parse_duration
from rollback_hooks.workspace.store.calls import Unit

OneCall = Annotated[bool, typer.Option("--call", help="Only one tool call's work.")]
OneTurn = Annotated[bool, typer.Option("--turn", help="Only the agent's work on one prompt.")]
OneSession = Annotated[bool, typer.Option("--session", help="Only one agent session's work.")]


def check_duration(option: typer.CallbackParam, text: str | None) -> str | None:
    """Return the option's text if it is a duration, and otherwise refuse it by the option's name."""
    try:
        if text is not None:
            parse_duration(text)
    except UsageError as error:
        raise UsageError(f"{option.opts[0]}: {error}") from None
    return text


def chosen_unit(call: bool, turn: bool, session: bool) -> Unit | None:
    if [call, turn, session].count(True) > 1:
        raise UsageError("Give only one of --call, --turn and --session.")
    return "call" if call else "turn" if turn else "session" if session else None

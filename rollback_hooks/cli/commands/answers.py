"""The three answers that explain a rollback, as options."""

from typing import Annotated

import typer

from rollback_hooks.restore.results import Explanation

What = Annotated[str | None, typer.Option("--what", metavar="TEXT", help="What broke, for the regression log.")]
Why = Annotated[str | None, typer.Option("--why", metavar="TEXT", help="Why it broke.")]
Principle = Annotated[str | None, typer.Option("--principle", metavar="TEXT", help="The rule that it tested.")]
Prompted = Annotated[bool, typer.Option("--prompted", help="A person caught it (🔴), not the agent (🟢).")]
Reason = Annotated[str | None, typer.Option("--message", "-m", metavar="TEXT", help="What went wrong, in one line.")]
NoFault = Annotated[bool, typer.Option("--no-fault", help="You only changed your mind. Nothing is logged.")]


def required(what: str | None, why: str | None, principle: str | None, prompted: bool) -> Explanation:
    return Explanation(what or "", why or "", principle or "", prompted)


def optional(what: str | None, why: str | None, principle: str | None, prompted: bool) -> Explanation | None:
    """Return the explanation, or None if no answer was given. If one answer is given, all three are required."""
    return None if (what, why, principle) == (None, None, None) else required(what, why, principle, prompted)

"""The regression log."""

from typing import Annotated

import typer

from rollback_hooks import text
from rollback_hooks.cli import answers
from rollback_hooks.cli.answers import Principle, Prompted, What, Why
from rollback_hooks.cli.commands import Group
from rollback_hooks.cli.shell import Shell
from rollback_hooks.regressions.entry import Regression

group = Group("Learning", name="regressions", about="The log of what went wrong, and its lessons.")

Number = Annotated[int, typer.Argument(metavar="N", help="An entry's number.")]


def _show(shell: Shell, done: str, entry: Regression) -> None:
    shell.show(entry, lambda paint: f"{done}: {text.format_regression(entry, paint)}")


@group.command(
    "explain", example='regressions explain 7 --what "lost .env" --why "git clean -x" --principle "look first"'
)
def explain(
    shell: Shell,
    number: Number,
    what: What = None,
    why: Why = None,
    principle: Principle = None,
    prompted: Prompted = False,
) -> None:
    """Complete a pending entry."""
    _show(shell, "Explained", shell.store.explain_regression(number, answers.required(what, why, principle, prompted)))

"""Declare a command. It gets a Shell, and with it the options that work before or after its name."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Concatenate

import typer

from rollback_hooks.cli.shell import Shell

_PANEL = "Common options"
Cwd = Annotated[
    Path | None,
    typer.Option("--cwd", metavar="DIR", help="Run as if started in DIR.", rich_help_panel=_PANEL),
]
StoreFolder = Annotated[
    Path | None,
    typer.Option("--store", metavar="DIR", help="Keep the history in DIR.", rich_help_panel=_PANEL),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON value.", rich_help_panel=_PANEL)]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.", rich_help_panel=_PANEL)]

Command = Callable[Concatenate[Shell, ...], None]


def common_options(
    context: typer.Context, cwd: Cwd = None, store: StoreFolder = None, json: Json = False, yes: Yes = False
) -> None:
    shell: Shell = context.obj
    shell.cwd = cwd or shell.cwd
    shell.store_folder = store.absolute() if store else shell.store_folder
    shell.json |= json
    shell.yes |= yes


_COMMON = [
    parameter.replace(kind=parameter.KEYWORD_ONLY)
    for parameter in inspect.signature(common_options).parameters.values()
]


class Group:
    """Commands that belong together, in one module and under one heading of the help."""

    def __init__(self, heading: str | None = None, *, name: str | None = None, about: str | None = None) -> None:
        self._heading = None if name else heading
        self.typer = typer.Typer(name=name, help=about, no_args_is_help=True, rich_help_panel=heading)
        if name:
            self.typer.callback()(common_options)

    def command(self, name: str, *aliases: str, example: str, **settings: Any) -> Callable[[Command], Command]:
        def declare(function: Command) -> Command:
            @functools.wraps(function)
            def run(**arguments: Any) -> None:
                common = {parameter.name: arguments.pop(parameter.name) for parameter in _COMMON}
                common_options(**common)
                function(common["context"].obj, **arguments)

            parameters = [*list(inspect.signature(function).parameters.values())[1:], *_COMMON]
            run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
            run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
            for each in (name, *aliases):
                self.typer.command(
                    each,
                    epilog=f"Example: rollback-hooks {example}",
                    hidden=each != name,
                    rich_help_panel=self._heading,
                    context_settings=settings,
                )(run)
            return function

        return declare

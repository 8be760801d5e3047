"""Declare a command. It gets a Shell, and with it the options that work before or after its name."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Concatenate

import typer

from rollback_hooks.cli.context import Shell

FIRST_AID = "When something broke"
"""The first heading in the list of commands."""

Cwd = Annotated[Path | None, typer.Option("--cwd", metavar="DIR", help="Run as if started in DIR.")]
StoreFolder = Annotated[Path | None, typer.Option("--store", metavar="DIR", help="Keep the history in DIR.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]

Command = Callable[Concatenate[Shell, ...], None]


def common_options(
    context: typer.Context, cwd: Cwd = None, store: StoreFolder = None, json: Json = False, yes: Yes = False
) -> None:
    shell: Shell = context.obj
    shell.cwd = cwd or shell.cwd
    shell.store_folder = store.absolute() if store else shell.store_folder
    shell.json |= json
    shell.yes |= yes


def _parameters(function: Callable[..., object]) -> list[inspect.Parameter]:
    return [
        parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in inspect.signature(function).parameters.values()
    ]


_COMMON = _parameters(common_options)


class Group:
    """Commands that belong together, in one module and under one heading of the help."""

    def __init__(
        self,
        heading: str | None = None,
        *,
        name: str | None = None,
        about: str | None = None,
        default: str | None = None,
    ) -> None:
        """`default` names the command that runs when the group's name is given alone."""
        self.heading = heading
        self._panel = None if name else heading
        self._default = default
        self._commands: dict[str, Command] = {}
        self.typer = typer.Typer(name=name, help=about, no_args_is_help=not default)
        if name:
            self.typer.callback(invoke_without_command=bool(default))(self._enter)

    def _enter(
        self, context: typer.Context, cwd: Cwd = None, store: StoreFolder = None, json: Json = False, yes: Yes = False
    ) -> None:
        common_options(context, cwd, store, json, yes)
        if self._default and context.invoked_subcommand is None:
            self._commands[self._default](context.obj)

    def command(
        self, name: str, *aliases: str, example: str, shared: Callable[..., object] | None = None, **settings: Any
    ) -> Callable[[Command], Command]:
        """Return a decorator that declares a command.

        `shared` is a function whose parameters are options that several commands take. Its result becomes the command's
        second argument.
        """
        shared_parameters = _parameters(shared)[1:] if shared else []

        def declare(function: Command) -> Command:
            @functools.wraps(function)
            def run(**arguments: Any) -> None:
                common, shared_values = (
                    {option.name: arguments.pop(option.name) for option in options}
                    for options in (_COMMON, shared_parameters)
                )
                common_options(**common)
                shell = common["context"].obj
                function(shell, *([shared(shell, **shared_values)] if shared else []), **arguments)

            parameters = [*_parameters(function)[2 if shared else 1 :], *shared_parameters, *_COMMON]
            run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
            run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
            self._commands[name] = function
            for command_name in (name, *aliases):
                self.typer.command(
                    command_name,
                    epilog=f"Example: rollback-hooks {example}",
                    hidden=command_name != name,
                    rich_help_panel=self._panel,
                    context_settings=settings,
                )(run)
            return function

        return declare

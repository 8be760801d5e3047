"""Assemble the commands. This is the one place where an error becomes a message and an exit code."""

import importlib
import os
import sys
from pathlib import Path
from typing import Annotated, cast

import typer

import rollback_hooks
from rollback_hooks.base.errors import ConflictError, RollbackError, describe
from rollback_hooks.base.strings import printable
from rollback_hooks.base.system import locations
from rollback_hooks.base.system.files import on_long_wait
from rollback_hooks.base.system.ownership import hand_over_at_exit
from rollback_hooks.cli.context import Shell
from rollback_hooks.cli.declaration import Cwd, Group, Json, StoreFolder, Yes, common_options
from rollback_hooks.cli.help import TopGroup, format_all_commands

COMMANDS = {
    "turns": "turns diff ui",
    "undo": "undo restore redo revert rollback op",
    "chat": "chat undo-from-chat",
    "wiring": "init install uninstall doctor hook",
    "listing": "list ls search",
    "history": "checkpoint show log",
    "tracing": "history export bisect",
    "regressions": "regressions report",
    "wrapping": "run aider",
    "upkeep": "status info pin unpin prune gc verify purge",
    "workspaces": "workspaces",
    "databases": "databases",
    "daemon": "daemon",
    "state": "state",
    "worktrees": "worktree",
    "release": "release-check",
    "batches": "batch",
}
"""Each module with the commands that it declares, in the order of the help."""


def assemble(command: str | None = None) -> typer.Typer:
    """Return the Typer app. Given the name of a command, only that command's module is imported."""
    app = typer.Typer(
        cls=TopGroup,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_before_any_command)
    app.command("help", epilog="Example: rollback-hooks help")(_list_commands)
    for module in [module for module, names in COMMANDS.items() if command in names.split()] or COMMANDS:
        for group in vars(importlib.import_module(f"rollback_hooks.cli.commands.{module}")).values():
            if isinstance(group, Group):
                app.add_typer(group.typer, rich_help_panel=group.heading)
    return app


def _run(arguments: list[str], shell: Shell) -> None:
    index = 0
    while index < len(arguments) and arguments[index].startswith("-"):
        index += 2 if arguments[index] in ("--cwd", "--store") else 1
    command, rest = next(iter(arguments[index:]), None), arguments[index + 1 :]
    if command == "help" and rest[:1] and not rest[0].startswith("-"):
        return _run([*rest, "--help"], shell)
    # All arguments after `aider` go to Aider, which has a --yes and a --help of its own.
    if command == "aider" and rest != ["--help"] and rest[:1] != ["--"]:
        arguments = [*arguments[: index + 1], "--", *rest]
    assemble(command)(arguments, prog_name="rollback-hooks", obj=shell)
    return None


def _list_commands(context: typer.Context) -> None:
    """List all commands. `help COMMAND` gives one command's options."""
    print(format_all_commands(cast(TopGroup, context.find_root().command)))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"rollback-hooks {rollback_hooks.__version__}")
        raise typer.Exit


def _before_any_command(
    context: typer.Context,
    cwd: Cwd = None,
    store: StoreFolder = None,
    json: Json = False,
    yes: Yes = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    common_options(context, cwd, store, json, yes)


def main() -> None:
    shell = Shell()
    try:
        os.getcwd()
    except FileNotFoundError:
        # The folder that we were started in has been deleted, perhaps by the very work that is to be undone.
        shell.cwd = Path(os.environ.get("PWD", "/"))
        os.chdir("/")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    on_long_wait.append(lambda message: shell.tell(lambda _: printable(message)))
    with shell.cleanup:
        try:
            hand_over_at_exit(locations.data_home())
            _run(sys.argv[1:], shell)
        except Exception as error:
            if os.environ.get("ROLLBACK_HOOKS_DEBUG"):
                raise
            sys.exit(_report(shell, error))


def _report(shell: Shell, error: Exception) -> int:
    from rollback_hooks.base.system import reserve
    from rollback_hooks.library.text.restores import format_conflicts
    from rollback_hooks.restore.results import NothingComesBack
    from rollback_hooks.workspace.store.database import NoRoomError

    message = describe(error)
    if not isinstance(error, RollbackError | OSError):
        message += ". This is a bug; ROLLBACK_HOOKS_DEBUG=1 shows where."
    is_in_a_workspace = isinstance(error, NoRoomError) and not locations.is_too_wide(shell.root)
    if is_in_a_workspace and (largest := reserve.largest_recent_file(shell.root)) and largest not in message:
        message += f" The largest file that was written here in the last hour is {largest}."
    known = error if isinstance(error, RollbackError) else RollbackError()
    conflicts = error.conflicts if isinstance(error, ConflictError) else []
    shell.tell(lambda paint: format_conflicts(conflicts, paint))
    shell.tell(lambda paint: f"{paint('error:', 'red')} {printable(message)}")
    if shell.json and not shell.printed:
        nothing_done: dict[str, object] = {"safety_checkpoint": None, "changed": [], "skipped": [], "regression": None}
        refusal = nothing_done | {"conflicts": conflicts} if conflicts else {}
        refusal |= nothing_done | {"lost": error.lost} if isinstance(error, NothingComesBack) else {}
        shell.show({"error": known.code, "message": message, **refusal}, lambda _: "")
    return known.exit_code

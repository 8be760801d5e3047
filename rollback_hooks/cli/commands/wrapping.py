"""Run agents that have no hooks."""

import os
import signal
from contextlib import suppress
from typing import Annotated

import typer

from rollback_hooks.base.errors import ConfigError, WorkspaceError
from rollback_hooks.base.model.host import Site
from rollback_hooks.cli.context import Shell
from rollback_hooks.cli.declaration import Group

group = Group("Agents without hooks")

Command = Annotated[list[str], typer.Argument(metavar="-- CMD...", help="A program and its arguments.")]


@group.command("run", example="run -- ./migrate.sh", allow_interspersed_args=False)
def run(
    shell: Shell,
    command: Command,
    agent: Annotated[str | None, typer.Option("--agent", help="Its name in the history.")] = None,
) -> None:
    """Run any command with checkpoints before, during and after. Its exit code is ours."""
    from rollback_hooks.hooks.service.wrapper import run_plainly, run_protected

    try:
        workspace = shell.workspace
    except (ConfigError, WorkspaceError) as error:
        shell.warn(f"This command is not protected: {error}")
        code = run_plainly(command, shell.cwd, shell.warn)
    else:
        code = run_protected(
            workspace, command, shell.cwd.absolute(), agent or os.path.basename(command[0]), shell.warn
        )
    if code < 0:
        # Ending the same way lets the caller's shell stop a loop on Ctrl-C.
        shell.cleanup.close()
        with suppress(OSError):
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    raise typer.Exit(code if code >= 0 else 128 - code)


@group.command("aider", example="aider --model sonnet app.py")
def aider(
    shell: Shell, arguments: Annotated[list[str] | None, typer.Argument(help="All of them go to Aider.")] = None
) -> None:
    """Run your own Aider with checkpoints around its edits and commands, and with /rollback."""
    from rollback_hooks.hosts.aider import launch_command

    command = launch_command(Site(None, shell.store_folder), arguments or [])
    os.chdir(shell.cwd)
    os.execvp(command[0], command)

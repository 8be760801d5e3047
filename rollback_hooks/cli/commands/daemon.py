"""The background service."""

from typing import Annotated, Any

import typer

from rollback_hooks.base.errors import RefusedError, RollbackError
from rollback_hooks.base.strings import plural, printable
from rollback_hooks.cli.context import Shell
from rollback_hooks.cli.declaration import Group
from rollback_hooks.hooks.service import address, client

group = Group("Upkeep", name="daemon", about="The background service. The first event starts it by itself.")


def _show(shell: Shell, status: dict[str, Any]) -> None:
    if not status["running"]:
        message = "Not running."
    elif not status["responding"]:
        message = f"Running (pid {status['pid']}), but it does not answer. The next event replaces it."
    else:
        how = f"scanning everything for each checkpoint ({why})" if (why := status["full_scans"]) else "watching"
        message = f"Running (pid {status['pid']}), {how}."
    shell.show(status, lambda _: printable(message))


@group.command("start", example="daemon start")
def start(shell: Shell) -> None:
    """Start this workspace's service."""
    if not address.is_enabled():
        raise RefusedError("ROLLBACK_HOOKS_DAEMON=0 keeps the service off. Unset it, then try again.")
    root = shell.store.workspace
    if client.pid_of(root) is None:
        client.launch(root, shell.store_folder).wait()
    if client.pid_of(root) is None:
        raise RollbackError(f"The service did not start. {address.pointer(root).with_suffix('.log')} says why.")
    _show(shell, client.status(root))


@group.command("stop", example="daemon stop --all")
def stop(shell: Shell, everywhere: Annotated[bool, typer.Option("--all", help="Of every workspace.")] = False) -> None:
    """Stop this workspace's service."""
    roots = client.all_served() if everywhere else [shell.root]
    stopped = [root for root in roots if client.stop(root)]
    shell.show({"running": False, "stopped": stopped}, lambda _: f"Stopped {plural(len(stopped), 'service')}.")


@group.command("status", example="daemon status --json")
def status(shell: Shell) -> None:
    """Say whether the service runs, and whether it can rely on its watcher."""
    _show(shell, client.status(shell.root))

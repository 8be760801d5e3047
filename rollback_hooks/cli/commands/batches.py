"""The commands that run a program over many items."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rollback_hooks.base.errors import UsageError
from rollback_hooks.base.strings import parse_duration, shorten
from rollback_hooks.cli.commands.units import check_duration
from rollback_hooks.cli.commands.wrapping import Command
from rollback_hooks.cli.context import PARTLY_DONE, Shell
from rollback_hooks.cli.declaration import Group
from rollback_hooks.library.text.layout import Paint, format_facts

if TYPE_CHECKING:
    from rollback_hooks.ops.batch.control import Batch, BatchStatus

group = Group("Operations", name="batch", about="Run a command over many items, in a way that survives a crash.")

Name = Annotated[str, typer.Argument(metavar="NAME", help="Its folder is ops/batches/NAME.")]
Wait = Annotated[bool, typer.Option("--wait", help="Return only when it has ended. It still runs detached.")]


def _batch(shell: Shell, name: str) -> "Batch":
    from rollback_hooks.ops.batch.control import Batch

    return Batch(shell.store.workspace, name)


def _format_status(status: "BatchStatus", paint: Paint) -> str:
    resumable = f"not running; `rollback-hooks batch resume {status.name}` runs what is not done"
    state = (
        f"running (pid {status.pid})" if status.running else "finished" if status.done == status.total else resumable
    )
    facts = {
        "batch": f"{status.name}, {state}",
        "items": f"{status.done} done, {status.failed} failed, {status.pending} pending",
        "command": shorten(shlex.join(status.command), 200),
        "manifest": status.manifest,
        "logs": status.logs,
    }
    return format_facts(facts, paint)


def _report(shell: Shell, batch: "Batch", wait: bool = False) -> None:
    if wait:
        batch.wait()
    status = batch.status()
    shell.show(status, lambda paint: _format_status(status, paint))
    raise typer.Exit(PARTLY_DONE if wait and status.done < status.total else 0)


@group.command("start", example="batch start resize --items photos.txt -- ./resize.sh {}")
def start(
    shell: Shell,
    name: Name,
    command: Command,
    items: Annotated[Path, typer.Option(metavar="FILE", help="One item on each line.")],
    commit: Annotated[bool, typer.Option("--commit", help="Commit the manifest with each checkpoint.")] = False,
    every: Annotated[int, typer.Option(min=1, metavar="N", help="Checkpoint after so many items...")] = 10,
    interval: Annotated[
        str, typer.Option(metavar="TIME", callback=check_duration, help="...or after so long.")
    ] = "30m",
    wait: Wait = False,
) -> None:
    """Run a command once for each item, detached. The item replaces an argument `{}`, or comes last."""
    from rollback_hooks.ops.batch.control import read_items
    from rollback_hooks.restore.plan.batch_manifest import Job

    if not (seconds := parse_duration(interval).total_seconds()):
        raise UsageError("--interval must be longer than nothing.")
    job = Job(
        command=command, folder=shell.workspace.path(shell.path(".")), commit=commit, every=every, interval=seconds
    )
    (batch := _batch(shell, name)).start(job, read_items(shell.path(items)), shell.store.path)
    _report(shell, batch, wait)


@group.command("status", example="batch status resize")
def status(shell: Shell, name: Annotated[str | None, typer.Argument(help="If none, all batches.")] = None) -> None:
    """Say how far a batch has come, and whether it still runs."""
    from rollback_hooks.ops.batch.control import names

    if name:
        _report(shell, _batch(shell, name))
    found = [_batch(shell, batch_name).status() for batch_name in names(shell.store.workspace)]
    shell.show(
        found, lambda paint: "\n\n".join(_format_status(batch_status, paint) for batch_status in found) or "No batches."
    )


@group.command("resume", example="batch resume resize")
def resume(shell: Shell, name: Name, wait: Wait = False) -> None:
    """Run the items that are not done, the failed ones included."""
    (batch := _batch(shell, name)).resume(shell.store.path)
    _report(shell, batch, wait)


@group.command("stop", example="batch stop resize")
def stop(shell: Shell, name: Name) -> None:
    """End the running item and the runner. That item becomes pending again."""
    (batch := _batch(shell, name)).stop()
    _report(shell, batch)

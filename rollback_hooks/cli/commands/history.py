"""Take checkpoints, and look at them."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from rollback_hooks.base.errors import RollbackError
from rollback_hooks.base.model.serialize import fields_of
from rollback_hooks.cli.commands.listing import SCREENFUL, Limit
from rollback_hooks.cli.context import PARTLY_DONE, Shell
from rollback_hooks.cli.declaration import Group
from rollback_hooks.history.sessions.locate import root_of_command
from rollback_hooks.library.comparing import changes_that_led_to
from rollback_hooks.library.store import Store
from rollback_hooks.library.text.history import (
    format_checkpoint,
    format_checkpoint_changes,
    format_op_log,
    format_skipped,
)

group = Group("History")


def _complete(incomplete: str) -> list[str]:
    with suppress(RollbackError, OSError), Store(root_of_command(Path())) as store:
        found = store.list_checkpoints(limit=SCREENFUL)
        names = ["latest", *(name for checkpoint in found for name in (checkpoint.id, checkpoint.pin_name) if name)]
        return [name for name in names if name.startswith(incomplete) and name.isprintable()]
    return []


Id = Annotated[
    str,
    typer.Argument(
        metavar="ID",
        help="An id, its start or end, a label, or `latest`. `ID^` is the one before.",
        autocompletion=_complete,
    ),
]


@group.command("checkpoint", example='checkpoint "before the refactor"')
def checkpoint(
    shell: Shell,
    label: Annotated[str | None, typer.Argument(help="A name to find it by.")] = None,
    commit: Annotated[bool, typer.Option("--commit", help="Also commit to git, and print the hash last.")] = False,
) -> None:
    """Save the workspace as it is now."""
    result = shell.store.create_checkpoint(label, commit=commit)
    shell.warn(*shell.store.take_warnings())
    shell.tell(lambda paint: format_skipped("Not captured", result.skipped, paint))
    shell.tell(lambda paint: format_skipped("Left out of the commit", result.left_out, paint))
    message = "Saved" if result.created else "Nothing has changed since"
    last = f"\n{result.commit or result.id}" if commit else ""
    value = fields_of(result.checkpoint) | fields_of(result)
    shell.show(value, lambda paint: f"{message} {paint(result.id, 'cyan')}{last}")
    if result.skipped:
        raise typer.Exit(PARTLY_DONE)


@group.command("show", example="show latest")
def show(
    shell: Shell,
    checkpoint: Id,
    files: Annotated[bool, typer.Option("--files", help="List all its files, as without a terminal.")] = False,
) -> None:
    """Show a checkpoint: its cause, what changed, and what it passed over."""
    detail = shell.store.show_checkpoint(checkpoint)
    value = fields_of(detail.checkpoint) | {"files": detail.files, "skipped": detail.skipped}
    if files or shell.json or not sys.stdout.isatty():
        shell.show(value, lambda paint: format_checkpoint(detail, paint))
    else:
        changes = changes_that_led_to(shell.workspace.store, detail.checkpoint.id)
        shell.show(value, lambda paint: format_checkpoint_changes(detail, changes, paint))


@group.command("log", example="log -n 20")
def log(shell: Shell, limit: Limit = None) -> None:
    """List the operations, newest first."""
    found = shell.store.list_ops(limit=limit)
    shell.show(found, lambda paint: format_op_log(found, paint))

"""Take checkpoints, and look at them."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from rollback_hooks.base.errors import RollbackError
from rollback_hooks.base.serialize import fields_of
from rollback_hooks.base.strings import printable
from rollback_hooks.cli.commands import Group
from rollback_hooks.cli.listing import SCREENFUL, Limit
from rollback_hooks.cli.shell import PARTLY_DONE, Shell, paint_for
from rollback_hooks.library.store import Store
from rollback_hooks.sessions.routing import root_of_command
from rollback_hooks.text.history import format_checkpoint, format_diff_summary, format_op_log, format_skipped

group = Group("History")


def _complete(incomplete: str) -> list[str]:
    with suppress(RollbackError, OSError), Store(root_of_command(Path())) as store:
        found = store.list_checkpoints(limit=SCREENFUL)
        names = ["latest", *(name for each in found for name in (each.id, each.pin_name) if name)]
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
_PATCH_STYLES = {"+": "green", "-": "red", "@": "cyan", "d": "bold", "P": "yellow"}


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
    said = "Saved" if result.created else "Nothing has changed since"
    last = f"\n{result.commit or result.id}" if commit else ""
    value = fields_of(result.checkpoint) | fields_of(result)
    shell.show(value, lambda paint: f"{said} {paint(result.id, 'cyan')}{last}")
    if result.skipped:
        raise typer.Exit(PARTLY_DONE)


@group.command("show", example="show latest")
def show(shell: Shell, checkpoint: Id) -> None:
    """Show a checkpoint: its cause, its files, and what it passed over."""
    detail = shell.store.show_checkpoint(checkpoint)
    value = fields_of(detail.checkpoint) | {"files": detail.files, "skipped": detail.skipped}
    shell.show(value, lambda paint: format_checkpoint(detail, paint))


@group.command("diff", example="diff latest --patch")
def diff(
    shell: Shell,
    old: Annotated[str, typer.Argument(metavar="FROM", help="A checkpoint.")],
    new: Annotated[str | None, typer.Argument(metavar="TO", help="Another; if none, the workspace.")] = None,
    patch: Annotated[bool, typer.Option("--patch", "-p", help="Print a patch that `git apply` takes.")] = False,
) -> None:
    """Show what changed since a checkpoint, or between two."""
    if not patch:
        changes = shell.store.diff_checkpoints(old, new)
        shell.show(changes, lambda paint: format_diff_summary(changes, paint))
        return
    pieces = shell.store.file_patches(old, new)
    if shell.json:
        shell.show([fields_of(change) | {"patch": piece} for change, piece in pieces], lambda _: "")
    else:
        print_patch(shell, "".join(piece for _, piece in pieces))


def print_patch(shell: Shell, patch: str) -> None:
    """Exact bytes for a pipe; for a terminal, colours and nothing that could drive it."""
    shell.tell(lambda _: "")
    if not sys.stdout.isatty():
        sys.stdout.flush()
        sys.stdout.buffer.write(patch.encode(errors="surrogateescape"))
        return
    paint = paint_for(sys.stdout)
    for line in patch.split("\n")[:-1]:
        safe = printable(line, keep="\t")
        print(paint(safe, _PATCH_STYLES[line[0]]) if line[:1] in _PATCH_STYLES else safe)


@group.command("log", example="log -n 20")
def log(shell: Shell, limit: Limit = None) -> None:
    """List the operations, newest first."""
    found = shell.store.list_ops(limit=limit)
    shell.show(found, lambda paint: format_op_log(found, paint))

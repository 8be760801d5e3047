"""Take checkpoints, and look at them."""

import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from rollback_hooks import text
from rollback_hooks.base.errors import RollbackError
from rollback_hooks.base.serialize import fields_of
from rollback_hooks.base.strings import parse_moment, printable
from rollback_hooks.cli.commands import Group
from rollback_hooks.cli.shell import PARTLY_DONE, Shell, paint_for
from rollback_hooks.library.store import Store
from rollback_hooks.records import Checkpoint
from rollback_hooks.sessions.routing import root_of_command

group = Group("History")


def _complete(incomplete: str) -> list[str]:
    with suppress(RollbackError, OSError), Store(root_of_command(Path())) as store:
        found = store.list_checkpoints(limit=_SCREENFUL)
        names = ["latest", *(name for each in found for name in (each.id, each.pin_name) if name)]
        return [name for name in names if name.startswith(incomplete) and name.isprintable()]
    return []


Id = Annotated[
    str,
    typer.Argument(
        metavar="ID", help="An id or its start, a label, a pin's name, or `latest`.", autocompletion=_complete
    ),
]
Limit = Annotated[int | None, typer.Option("--limit", "-n", min=0, help="Only the newest so many.")]

All = Annotated[bool, typer.Option("--all", "-a", help="Not only the newest 50. --json always gives all.")]

_SCREENFUL = 50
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
    shell.tell(lambda paint: text.format_skipped("Not captured", result.skipped, paint))
    shell.tell(lambda paint: text.format_skipped("Left out of the commit", result.left_out, paint))
    said = "Saved" if result.created else "Nothing has changed since"
    last = f"\n{result.commit or result.id}" if commit else ""
    value = fields_of(result.checkpoint) | fields_of(result)
    shell.show(value, lambda paint: f"{said} {paint(result.id, 'cyan')}{last}")
    if result.skipped:
        raise typer.Exit(PARTLY_DONE)


@group.command("list", "ls", example="list --agent claude-code --since 2h")
def list_(
    shell: Shell,
    limit: Limit = None,
    everything: All = False,
    session: Annotated[str | None, typer.Option(metavar="ID", help="Only this session's; a prefix will do.")] = None,
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="Only this agent's.")] = None,
    since: Annotated[str | None, typer.Option(metavar="WHEN", help="As in 30m, 7d or 2026-06-13.")] = None,
    path: Annotated[str | None, typer.Option("--path", metavar="PATH", help="Only those that changed it.")] = None,
) -> None:
    """List the checkpoints, newest first. Also `ls`."""
    start, place = parse_moment(since) if since else None, shell.path(path) if path else None

    def find(most: int | None) -> list[Checkpoint]:
        return shell.store.list_checkpoints(limit=most, session=session, agent=agent, since=start, path=place)

    _show_list(shell, find, limit, everything)


@group.command("search", example='search "git clean"')
def search(
    shell: Shell,
    query: Annotated[str, typer.Argument(help="Plain text, in any case.")],
    limit: Limit = None,
    everything: All = False,
) -> None:
    """Find checkpoints by id, label, prompt, tool, command or changed path."""
    _show_list(shell, lambda most: shell.store.search_checkpoints(query)[:most], limit, everything)


def _show_list(
    shell: Shell, find: Callable[[int | None], list[Checkpoint]], limit: int | None, everything: bool
) -> None:
    """A script gets all of them. A person gets a screenful, unless they ask for more."""
    cut = limit is None and not everything and not shell.json
    found = find(_SCREENFUL + 1 if cut else limit)
    shown = found[:_SCREENFUL] if cut else found
    shell.show(shown, lambda paint: text.format_checkpoint_list(shown, paint))
    if len(found) > len(shown):
        shell.tell(lambda paint: paint(f"These are the newest {_SCREENFUL}. --all shows the rest.", "dim"))


@group.command("show", example="show latest")
def show(shell: Shell, checkpoint: Id) -> None:
    """Show a checkpoint: its cause, its files, and what it passed over."""
    detail = shell.store.show_checkpoint(checkpoint)
    value = fields_of(detail.checkpoint) | {"files": detail.files, "skipped": detail.skipped}
    shell.show(value, lambda paint: text.format_checkpoint(detail, paint))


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
        shell.show(changes, lambda paint: text.format_diff_summary(changes, paint))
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
    shell.show(found, lambda paint: text.format_op_log(found, paint))

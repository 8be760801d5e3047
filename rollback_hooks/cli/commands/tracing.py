"""Find out who changed what."""

from pathlib import Path
from typing import Annotated

import typer

from rollback_hooks.base.masking import shorten_command
from rollback_hooks.base.model.records import Checkpoint
from rollback_hooks.base.strings import printable, size_text, summarize_names
from rollback_hooks.cli.commands.history import Id
from rollback_hooks.cli.commands.wrapping import Command
from rollback_hooks.cli.context import PARTLY_DONE, Shell
from rollback_hooks.cli.declaration import Group
from rollback_hooks.cli.patches import print_patch
from rollback_hooks.library.finding import Version
from rollback_hooks.library.text.history import format_skipped
from rollback_hooks.library.text.layout import WIDTH, Paint, fit, paragraphs, when

group = Group("History")


def _format_version(version: Version, paint: Paint) -> str:
    name, at = version.checkpoint_id or version.restore or "", when(version.created_at)
    size = f", {size_text(version.size)}" if version.sha256 else ""
    by = version.agent or ("a restore" if version.restore else "no agent")
    how = (
        f", {version.tool_name}{f': {shorten_command(version.command, 200)}' if version.command else ''}"
        if version.tool_name
        else ""
    )
    return paragraphs(
        f"{paint(name, 'cyan')}  {paint(at, 'dim')}  {version.change}{size}",
        f"  {fit(f'by {by}{how}', WIDTH - 2)}",
        paint(f'  for "{fit(version.prompt, WIDTH - 8)}"', "dim") if version.prompt else "",
    )


@group.command("history", example="history src/app.py")
def history(shell: Shell, path: Annotated[str, typer.Argument(help="A file or folder, even a deleted one.")]) -> None:
    """List each version of a path, and the agent, call and prompt that made it."""
    versions = shell.any_store.history(shell.path(path))
    none = f"No checkpoint has {printable(path)}. `rollback-hooks status PATH` says whether it is captured."
    shell.show(versions, lambda paint: paragraphs(*(_format_version(version, paint) for version in versions)) or none)


@group.command("export", example="export latest /tmp/copy")
def export(
    shell: Shell, checkpoint: Id, folder: Annotated[Path, typer.Argument(metavar="DIR", help="New or empty.")]
) -> None:
    """Write a checkpoint as plain files into another folder."""
    name, target = shell.store.get_checkpoint(checkpoint).id, shell.path(folder)
    skipped = shell.store.export_checkpoint(name, target)
    shell.tell(lambda paint: format_skipped("Not exported", skipped, paint))
    message = f"Exported {name} to {printable(str(target))}"
    shell.show({"id": name, "folder": target, "skipped": skipped}, lambda _: message)
    raise typer.Exit(PARTLY_DONE if skipped else 0)


@group.command("bisect", example="bisect -- pytest -q", allow_interspersed_args=False)
def bisect(
    shell: Shell,
    command: Command,
    good: Annotated[str | None, typer.Option(metavar="ID", help="A checkpoint in which it passes.")] = None,
) -> None:
    """Find the tool call that made a command fail. It runs in scratch copies, not in the workspace."""

    def tried(checkpoint: Checkpoint, passed: bool) -> None:
        shell.tell(lambda paint: f"{paint('passes', 'green') if passed else paint('fails ', 'red')} {checkpoint.id}")

    found = shell.store.bisect(command, good=good, cwd=shell.path("."), tried=tried)
    if call := found.call:
        cause = f"{call.agent}'s {call.tool_name}: {shorten_command(call.command or summarize_names(call.paths), 200)}"
    else:
        cause = "a change between tool calls"
    shell.show(found, lambda paint: f"It fails since {paint(found.first_bad, 'cyan')}, made by {printable(cause)}\n")
    if not shell.json:
        print_patch(shell, found.patch)
        shell.warn(*found.warnings)
        shell.show(None, lambda paint: f"\nTo take it back: {paint(printable(found.undo), 'bold')}")

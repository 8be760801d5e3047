"""State outside the workspace."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from rollback_hooks.base.model.serialize import fields_of
from rollback_hooks.base.strings import plural, printable
from rollback_hooks.cli.commands.undo import DryRun
from rollback_hooks.cli.context import PARTLY_DONE, Shell
from rollback_hooks.cli.declaration import Group
from rollback_hooks.library.text.history import format_skipped
from rollback_hooks.library.text.layout import Cell, paragraphs, table

group = Group("Operations", name="state", about="Checkpoint state outside the workspace, such as OpenClaw's databases.")

Folder = Annotated[Path | None, typer.Option("--ops-state", metavar="DIR", help="Where the checkpoints are kept.")]


class Profile(StrEnum):
    OPENCLAW_CORE = "openclaw-core"
    NONE = "none"


def _folder(shell: Shell, given: Path | None) -> Path:
    from rollback_hooks.ops.state.repository import locate

    return locate(given and shell.path(os.path.expanduser(given)), shell.root)


def _listed(paths: list[Path]) -> str:
    return "".join(f"\n  {printable(str(path))}" for path in paths)


@group.command("init", example="state init")
def init(shell: Shell, ops_state: Folder = None, dry_run: DryRun = False) -> None:
    """Make the local-only ops-state repository, with its pre-commit guard."""
    from rollback_hooks.ops.state.repository import initialize

    folder = _folder(shell, ops_state)
    if not dry_run:
        initialize(folder)
    message = f"{'Would initialize' if dry_run else 'Initialized'} {printable(str(folder))}"
    shell.show({"ops_state": folder, "dry_run": dry_run}, lambda _: message)


@group.command("checkpoint", example="state checkpoint --name before-upgrade --path ~/.config/app")
def checkpoint(
    shell: Shell,
    ops_state: Folder = None,
    name: Annotated[str, typer.Option(metavar="LABEL", help="To know it by.")] = "manual",
    path: Annotated[list[Path] | None, typer.Option("--path", help="Also save this. May be repeated.")] = None,
    profile: Annotated[Profile, typer.Option(help="What to save besides --path.")] = Profile.OPENCLAW_CORE,
    manifest_only: Annotated[
        bool, typer.Option("--manifest-only", help="Record the paths, not their content.")
    ] = False,
    dry_run: DryRun = False,
) -> None:
    """Save state. Its id is the first line of the output."""
    from rollback_hooks.ops.state import saving

    folder, usual = _folder(shell, ops_state), saving.openclaw_core() if profile is Profile.OPENCLAW_CORE else []
    planned = saving.plan(
        folder,
        name,
        usual + [shell.path(os.path.expanduser(given)) for given in path or ()],
        manifest_only=manifest_only,
    )
    saved = planned if dry_run else saving.save(folder, planned)
    message = f"{saved.id}\n{'Would save' if dry_run else 'Saved'}:{_listed([item.path for item in saved.items])}"
    shell.show(fields_of(saved) | {"dry_run": dry_run}, lambda _: message)


@group.command("list", example="state list")
def list_(shell: Shell, ops_state: Folder = None) -> None:
    """List the state checkpoints, newest first."""
    from rollback_hooks.ops.state.repository import ids, load

    folder = _folder(shell, ops_state)
    found = [load(folder, name) for name in ids(folder)]
    rows: list[list[Cell]] = [
        [(saved.id, "cyan"), plural(len(saved.items), "item"), saved.mode, saved.name] for saved in found
    ]
    shell.show(found, lambda paint: table(rows, paint) or "No state checkpoints.")


@group.command("restore", example="state restore 20260613-183544 --yes-restore")
def restore(
    shell: Shell,
    name: Annotated[str, typer.Argument(metavar="ID", help="An id, its start, a label, or `latest`.")],
    ops_state: Folder = None,
    dry_run: DryRun = False,
    yes_restore: Annotated[bool, typer.Option("--yes-restore", help="Without this, it is a dry run.")] = False,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="ITEM", help="Only this item: its number, its name, or `config`. May be repeated."),
    ] = None,
) -> None:
    """Verify a state checkpoint, save the present state, and copy the checkpoint over it."""
    from rollback_hooks.ops.state import restoring

    items, is_dry = list(map(os.path.expanduser, only or ())), dry_run or not (yes_restore or shell.yes)
    done = restoring.restore(_folder(shell, ops_state), name, items, dry_run=is_dry)
    if done.dry_run:
        message = f"{done.id} is whole. With --yes-restore it would be copied over:{_listed(done.paths)}"
    else:
        message = f"Restored {done.id}:{_listed(done.paths)}"
        if done.safety_checkpoint:
            message += f"\nThe state before this is saved as {done.safety_checkpoint}."
    shell.show(done, lambda paint: paragraphs(message, format_skipped("Not restored", done.skipped, paint)))
    raise typer.Exit(PARTLY_DONE if done.skipped else 0)


@group.command("guard", example="state guard")
def guard(shell: Shell) -> None:
    """Check what is staged in ops-state. Its pre-commit hook runs this."""
    from rollback_hooks.ops.state.guard import check

    check(shell.cwd.absolute())
    shell.show({"ok": True}, lambda _: "")

"""The stores of all workspaces."""

from pathlib import Path
from typing import Annotated

import typer

from rollback_hooks.base.errors import RefusedError
from rollback_hooks.base.strings import printable, size_text
from rollback_hooks.base.system.locations import LOOSE
from rollback_hooks.cli.context import Shell
from rollback_hooks.cli.declaration import Group
from rollback_hooks.hooks.service import client
from rollback_hooks.library import stores
from rollback_hooks.library.text.layout import Cell, table

group = Group(
    "Upkeep", name="workspaces", about="List all stores, remove one, or follow a moved folder.", default="list"
)

Workspace = Annotated[Path, typer.Argument(metavar="FOLDER", help="A workspace, as `workspaces` lists it.")]


def _name(found: stores.StoreListing) -> str:
    return "(loose files)" if found.workspace == LOOSE else str(found.workspace)


@group.command("list", example="workspaces")
def list_(shell: Shell) -> None:
    """List each workspace that has a store, with its size."""
    found = stores.listing_with_worktrees()
    rows: list[list[Cell]] = [
        [
            _name(listing),
            "shared" if listing.is_worktree else size_text(listing.size_bytes),
            ("" if listing.exists else "folder is gone", "yellow"),
        ]
        for listing in found
    ]
    shell.show(found, lambda paint: table(rows, paint, ["WORKSPACE", "SIZE", ""]) if rows else "No stores.")


@group.command("remove", example="workspaces remove ~/code/old")
def remove(shell: Shell, folder: Workspace) -> None:
    """Delete a workspace's whole history, for good. Its files stay."""
    found = stores.find(shell.path(folder))
    subject = f"all checkpoints of {printable(_name(found))}"
    if not found.is_worktree:
        subject += f" and of any linked worktrees ({size_text(found.size_bytes)})"
    if not shell.confirm(lambda _: f"Nothing can undo this. It would delete {subject}."):
        raise RefusedError("Nothing was changed.")
    client.stop_and_wait(found.workspace)
    stores.remove(found)
    shell.show(found, lambda _: f"Deleted {subject}.")


@group.command("attach", example="workspaces attach ~/code/old-name")
def attach(shell: Shell, folder: Workspace) -> None:
    """Give this workspace the history that it had before it was moved from FOLDER."""
    found = stores.find(shell.path(folder))
    client.stop_and_wait(found.workspace)
    attached = stores.attach(found, shell.store.workspace)
    shell.show(attached, lambda _: printable(f"{attached.workspace} now has the history of {found.workspace}."))

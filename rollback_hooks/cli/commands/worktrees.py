"""Git worktrees."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from rollback_hooks.base.strings import printable
from rollback_hooks.base.system import locations
from rollback_hooks.cli.context import Shell
from rollback_hooks.cli.declaration import Group
from rollback_hooks.hooks.service import client
from rollback_hooks.library.text.layout import Cell, table
from rollback_hooks.ops.worktrees import Removal, Worktrees

group = Group("Operations", name="worktree", about="A folder for each branch of work, in .worktrees/.")

Branch = Annotated[str, typer.Argument(metavar="BRANCH")]
Force = Annotated[bool, typer.Option("--force", help="Even with unsaved work. A checkpoint is taken first.")]
Prune = Annotated[bool, typer.Option("--prune-branch", help="Also delete the branch, if it is merged.")]


@group.command("create", example="worktree create fix-login")
def create(
    shell: Shell,
    branch: Branch,
    base: Annotated[str | None, typer.Argument(help="By default origin's HEAD, main, master or HEAD.")] = None,
) -> None:
    """Make a new branch in a folder of its own, and print that folder."""
    made = Worktrees(shell.root).create(branch, base)
    shell.show(made, lambda _: printable(str(made.path)))


@group.command("list", "ls", example="worktree list")
def list_(shell: Shell) -> None:
    """List the worktrees. Also `ls`."""
    found = Worktrees(shell.root).listing()
    rows: list[list[Cell]] = [
        [(worktree.branch or "(detached)", "cyan"), (worktree.head or "")[:7], str(worktree.path)] for worktree in found
    ]
    shell.show(found, lambda paint: table(rows, paint))


@group.command("path", example="worktree path fix-login")
def path(shell: Shell, branch: Branch) -> None:
    """Print a branch's folder."""
    found = Worktrees(shell.root).find(branch)
    shell.show(found, lambda _: printable(str(found.path)))


def _stop_its_own_service(worktree: Path) -> None:
    if locations.store_owner_for(worktree) == worktree:
        client.stop(worktree)


def _describe_removal(removal: Removal) -> str:
    lines = [f"Removed {removal.path}."]
    if removal.branch_deleted:
        lines.append(f"Deleted the branch {removal.branch}, which was at {(removal.head or '')[:7]}.")
    if removal.checkpoint:
        command = shlex.join(["rollback-hooks", "--cwd", str(removal.path), "export", removal.checkpoint, "DIR"])
        lines.append(f"Its files are kept: {command}")
    return "\n".join(map(printable, lines))


@group.command("remove", "rm", example="worktree remove fix-login --prune-branch")
def remove(
    shell: Shell,
    branch: Branch,
    force: Force = False,
    prune_branch: Prune = False,
    force_branch: Annotated[bool, typer.Option("--force-branch", help="Delete the branch, merged or not.")] = False,
) -> None:
    """Remove a worktree, unless it has uncommitted work. Also `rm`."""
    worktrees = Worktrees(shell.root)
    done = worktrees.remove(worktrees.find(branch), force=force, prune_branch=prune_branch, force_branch=force_branch)
    _stop_its_own_service(done.path)
    shell.show(done, lambda _: _describe_removal(done))


@group.command("cleanup", "clean", example="worktree cleanup --prune-branch")
def cleanup(shell: Shell, force: Force = False, prune_branch: Prune = False) -> None:
    """Remove the worktrees whose work is committed and merged. Also `clean`."""
    done = Worktrees(shell.root).clean_up(force=force, prune_branch=prune_branch)
    for removal in done.removed:
        _stop_its_own_service(removal.path)
    lines = [*map(_describe_removal, done.removed), *(f"Kept: {printable(why)}" for why in done.kept)]
    shell.show(done, lambda _: "\n".join(lines) or "There is nothing to clean up.")

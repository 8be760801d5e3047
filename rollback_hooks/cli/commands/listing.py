"""List and search the checkpoints. This module imports little, so that `list` starts quickly."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from rollback_hooks.base.model.records import Checkpoint
from rollback_hooks.base.strings import parse_moment, printable
from rollback_hooks.cli.context import Shell
from rollback_hooks.cli.declaration import Group
from rollback_hooks.library.fast_list import newest_checkpoints
from rollback_hooks.library.text.checkpoint_list import format_checkpoint_list, format_checkpoint_rows

group = Group("History")

Limit = Annotated[int | None, typer.Option("--limit", "-n", min=0, help="Only the newest so many.")]

All = Annotated[bool, typer.Option("--all", "-a", help="Not only the newest 50. --json always gives all.")]

SCREENFUL = 50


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
        is_plain = not (session or agent or start or place or shell.store_folder)
        if is_plain and (found := newest_checkpoints(shell.cwd, most)) is not None:
            return found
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
    hints = [_hint_at(worktree, query) for worktree in shell.store.worktrees_with(query)]
    shell.tell(lambda paint: "\n".join(paint(hint, "dim") for hint in hints))


def _hint_at(worktree: Path, query: str) -> str:
    if worktree.is_dir():
        state, words = "", ["--cwd", str(worktree), "search", query]
    else:
        state, words = ", which has been removed", ["restore", str(worktree)]
    return printable(f"It is found in {worktree}{state}. Run: rollback-hooks {shlex.join(words)}")


def _show_list(
    shell: Shell, find: Callable[[int | None], list[Checkpoint]], limit: int | None, everything: bool
) -> None:
    """Print the checkpoints. A script gets all of them, and a person gets a screenful unless they ask for more."""
    cut = limit is None and not everything and not shell.json
    found = find(SCREENFUL + 1 if cut else limit)
    shown = found[:SCREENFUL] if cut else found
    is_for_a_person = shell.out.isatty()
    shell.show(
        shown, lambda paint: format_checkpoint_list(shown, paint) if is_for_a_person else format_checkpoint_rows(shown)
    )
    if shown and not shell.json and is_for_a_person:
        shell.tell(
            lambda paint: paint("Each is the state after its change. `revert ID^` goes back to before it.", "dim")
        )
    if len(found) > len(shown):
        shell.tell(lambda paint: paint(f"These are the newest {SCREENFUL}. --all shows the rest.", "dim"))

"""What was asked of the agents, and what they changed."""

import sys
from functools import partial
from typing import Annotated, get_args

import typer

from rollback_hooks.base.errors import UsageError
from rollback_hooks.base.model.serialize import fields_of
from rollback_hooks.base.strings import datetime_from_ns, printable
from rollback_hooks.cli.commands.listing import Limit
from rollback_hooks.cli.commands.units import OneCall, OneSession, OneTurn, chosen_unit
from rollback_hooks.cli.context import Shell
from rollback_hooks.cli.declaration import FIRST_AID, Group
from rollback_hooks.cli.patches import print_patch
from rollback_hooks.library.stores import advice_if_moved
from rollback_hooks.library.text.databases import format_database
from rollback_hooks.library.text.history import format_differences
from rollback_hooks.library.text.layout import Paint, paragraphs, wrap
from rollback_hooks.library.text.restores import format_revert_result
from rollback_hooks.library.text.turns import format_turns
from rollback_hooks.restore.results import name_work
from rollback_hooks.workspace.scan.changes import Change
from rollback_hooks.workspace.store.calls import Unit

group = Group(FIRST_AID)

_SCREENFUL = 10
_MOST_TABLES = 200
_NO_KNOWN_CHANGE = "No saved file is known to have been changed by it."


@group.command("turns", example="turns --session 3f2a")
def turns(
    shell: Shell,
    session: Annotated[str | None, typer.Option(metavar="ID", help="Only this session's; a prefix will do.")] = None,
    everything: Annotated[
        bool, typer.Option("--all", "-a", help="Not only the newest 10. --json always gives all.")
    ] = False,
    limit: Limit = None,
) -> None:
    """List each prompt and what came of it."""
    is_cut = limit is None and not everything and not shell.json
    found = shell.any_store.list_turns(session=session, limit=_SCREENFUL + 1 if is_cut else limit)
    shown = found[:_SCREENFUL] if is_cut else found
    none = "No such session has worked here." if session else "No agent has worked here yet. `doctor` checks the hooks."
    if not (found or shell.json or shell.any_store.core.has_store):
        none += printable(advice_if_moved())
    if len(found) > len(shown):
        shell.tell(lambda paint: paint(f"These are the newest {_SCREENFUL}. --all shows the rest.\n", "dim"))
    # A terminal keeps the end of a long output in sight, so there the newest turn comes last.
    is_on_a_terminal = shell.out.isatty() and not shell.json
    shell.show(shown, lambda paint: format_turns(shown[::-1] if is_on_a_terminal else shown, paint) or none)
    if shown and is_on_a_terminal:
        shell.tell(lambda paint: paint("\nNext: `diff --turn ID`, `undo --turn ID`, `undo --since ID` or `ui`.", "dim"))


@group.command("diff", example="diff --turn")
def diff(
    shell: Shell,
    old: Annotated[str | None, typer.Argument(metavar="FROM | ID", help="A checkpoint; or which work.")] = None,
    new: Annotated[str | None, typer.Argument(metavar="TO", help="Another; if none, the workspace.")] = None,
    patch: Annotated[bool, typer.Option("--patch", "-p", help="Print a patch that `git apply` takes.")] = False,
    call: OneCall = False,
    turn: OneTurn = False,
    session: OneSession = False,
) -> None:
    """Show what the last turn changed, or other work, or all since a checkpoint."""
    unit = chosen_unit(call, turn, session)
    if old and new is None and shell.path(old).exists() and not _is_a_name(shell, old):
        raise UsageError(f"{old!r} is a path, and `diff` takes an id. `rollback-hooks history PATH` lists its changes.")
    if unit or old is None:
        if new is not None:
            raise UsageError("A call, turn or session has one id. Leave out the second.")
        _diff_of_work(shell, unit or "turn", old, patch)
    elif patch:
        _show_patches(shell, shell.store.file_patches(old, new))
    else:
        _show_summary(shell, shell.store.diff_checkpoints(old, new))


def _is_a_name(shell: Shell, name: str) -> bool:
    workspace = shell.any_store.core
    if not workspace.has_store:
        return False
    store = workspace.store
    return bool(store.checkpoints.find(name) or any(store.calls.ids_matching(unit, name) for unit in get_args(Unit)))


def _diff_of_work(shell: Shell, unit: Unit, name: str | None, wants_a_patch: bool) -> None:
    """Print what a call, turn or session changed. A terminal gets the summary and the patch together."""
    summary = shell.any_store.history_reader().summary_of(unit, name)
    changes = [file.change for file in summary.files]
    title = name_work(unit, summary.prompt, summary.work.session.agent, datetime_from_ns(summary.started))
    notes = [*summary.notes, *(f"It committed {commit.hash} {commit.subject}" for commit in summary.commits)]
    notes += [f"It also removed or changed {path}, which no checkpoint holds." for path in summary.not_saved]

    def heading(paint: Paint) -> str:
        state = f", which is {summary.undone}" if summary.undone else ""
        return paragraphs(
            paint(wrap(f"{title[0].upper()}{title[1:]}{state}:"), "bold"),
            *(paint(wrap(note), "yellow") for note in notes),
        )

    def databases(paint: Paint) -> str:
        return paragraphs(*(format_database(database, paint, most=_MOST_TABLES) for database in summary.databases))

    def overview(paint: Paint, files: str) -> str:
        return paragraphs(files if changes else "", databases(paint)) or _NO_KNOWN_CHANGE

    if shell.out.isatty() and not shell.json:
        paint = shell.paint_for(shell.out)
        above = paragraphs(heading(paint), overview(paint, format_differences(changes, paint)))
        print_patch(shell, "".join(file.patch() for file in summary.files), above)
        return
    shell.tell(heading)
    if wants_a_patch or shell.json:
        shell.tell(databases)
    if wants_a_patch:
        pieces = [(file.change, file.patch() if shell.json else file.patch_for_git()) for file in summary.files]
        _show_patches(shell, pieces)
    else:
        shell.show(changes, lambda paint: overview(paint, format_differences(changes, paint, None)))


def _show_patches(shell: Shell, pieces: list[tuple[Change, str]]) -> None:
    if shell.json:
        shell.show([fields_of(change) | {"patch": piece} for change, piece in pieces], lambda _: "")
    else:
        print_patch(shell, "".join(piece for _, piece in pieces))


def _show_summary(shell: Shell, changes: list[Change]) -> None:
    if shell.out.isatty():
        shell.show(changes, lambda paint: format_differences(changes, paint))
    else:
        shell.show(changes, lambda paint: format_differences(changes, paint, None))


@group.command("ui", example="ui")
def ui(shell: Shell) -> None:
    """Browse the turns, and take back a turn, a call, files or single hunks."""
    if shell.json or not (sys.stdin.isatty() and shell.out.isatty()):
        raise UsageError("`ui` needs a terminal. Use `rollback-hooks turns` instead.")
    from rollback_hooks.cli.browser.app import Browser

    shell.disable_progress_bar()
    browser = Browser(shell.any_store)
    browser.run()
    # The browser's screen has closed, so its results are printed to leave a record in the terminal.
    for result in browser.results:
        shell.show(result, partial(format_revert_result, result))
    raise typer.Exit(browser.return_code or 0)

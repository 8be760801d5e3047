"""Turns, one block for each prompt."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rollback_hooks.base.strings import plural, printable, shorten, summarize_names
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.library.text.databases import format_database
from rollback_hooks.library.text.folding import format_changes
from rollback_hooks.library.text.layout import WIDTH, Paint, fit, paragraphs, plain, when, wrap
from rollback_hooks.library.turns import Turn
from rollback_hooks.workspace.scan.changes import Change

_MOST_ROWS = 8
_MOST_COMMITS = 5


def format_turns(turns: Sequence[Turn], paint: Paint = plain) -> str:
    return "\n\n".join(_block(turn, paint) for turn in turns)


def _block(turn: Turn, paint: Paint) -> str:
    state = "undone" if turn.undone else "partly undone" if turn.partly_undone else ""
    state = ", ".join(filter(None, ["rewound" if turn.rewound else "", state]))
    name, at = printable(turn.name or "(unnamed)"), when(turn.started_at)
    by = fit(f"{turn.agent}, session {turn.session_name}", max(WIDTH - len(name + at + state) - 6, 20))
    calls = plural(turn.calls, "call")
    if turn.subagents:
        calls += f", with {plural(len(turn.subagents), 'subagent')}: {summarize_names(turn.subagents, 3)}"
    is_quiet = not (turn.changes or turn.databases or turn.commits or turn.losses or turn.not_saved or turn.notes)
    more_commits = len(turn.commits[_MOST_COMMITS:])
    return paragraphs(
        f"{paint(name, 'cyan')}  {paint(at, 'dim')}  {by}" + (f"  {paint(state, 'magenta')}" if state else ""),
        paint(wrap(shorten(turn.prompt or "(no prompt was recorded)", 2 * WIDTH - 20), "  "), "bold"),
        paint(wrap(f"{calls}. Nothing changed." if is_quiet else calls, "  "), "dim"),
        *(_in_root(heading, changes, paint) for heading, changes in _by_root(turn).items() if changes),
        *(format_database(database, paint, "  ", _MOST_ROWS) for database in turn.databases),
        *(f"  {fit(f'committed {commit}', WIDTH - 2)}" for commit in turn.commits[:_MOST_COMMITS]),
        f"  and {plural(more_commits, 'more commit')}" if more_commits else "",
        _names("Only a checkpoint can give back", turn.losses, "red", paint),
        _names("Destroyed, and in no checkpoint", turn.not_saved, "red", paint),
        *(paint(wrap(note, "  "), "yellow") for note in turn.notes),
    )


def _by_root(turn: Turn) -> dict[str, list[Change]]:
    groups: dict[str, list[Change]] = {"": []}
    for change in turn.changes:
        path = Path(change.path)
        if root := max((candidate for candidate in turn.roots if path.is_relative_to(candidate)), default=None):
            groups.setdefault(f"In {abbreviate_home(root)}:", []).append(
                replace(change, path=str(path.relative_to(root)))
            )
        else:
            groups.setdefault("Outside any project:" if path.is_absolute() else "", []).append(change)
    return groups


def _in_root(heading: str, changes: list[Change], paint: Paint) -> str:
    if not heading:
        return format_changes(changes, paint, _MOST_ROWS, "  ")
    return paragraphs(f"  {printable(heading)}", format_changes(changes, paint, _MOST_ROWS, "    "))


def _names(title: str, names: list[str], colour: str, paint: Paint) -> str:
    return paint(wrap(f"{title}: {summarize_names(list(map(abbreviate_home, names)))}", "  "), colour) if names else ""

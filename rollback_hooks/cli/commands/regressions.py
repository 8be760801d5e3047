"""The regression log."""

from pathlib import Path
from typing import Annotated

import typer

from rollback_hooks.base.errors import RefusedError
from rollback_hooks.base.strings import printable, shorten
from rollback_hooks.base.system.files import read_if_present, write_atomically
from rollback_hooks.cli.commands import answers
from rollback_hooks.cli.commands.answers import Principle, Prompted, What, Why
from rollback_hooks.cli.context import Shell
from rollback_hooks.cli.declaration import Group
from rollback_hooks.history.lessons.stats import Stats, stats
from rollback_hooks.library.text.history import format_regression
from rollback_hooks.library.text.layout import Paint, format_facts, table
from rollback_hooks.workspace.log.entry import Regression

group = Group("Learning", name="regressions", about="The log of what went wrong, and its lessons.", default="list")
reports = Group("Learning")

_FORM = '7. 🔴 **WHAT** (2026-06-13) - WHAT -> WHY -> WHAT WAS DONE. Tests "PRINCIPLE".'

Number = Annotated[int, typer.Argument(metavar="N", help="An entry's number.")]


def _show(shell: Shell, done: str, entry: Regression) -> None:
    shell.show(entry, lambda paint: f"{done}: {format_regression(entry, paint)}")


@group.command(
    "explain", example='regressions explain 7 --what "lost .env" --why "git clean -x" --principle "look first"'
)
def explain(
    shell: Shell,
    number: Number,
    what: What = None,
    why: Why = None,
    principle: Principle = None,
    prompted: Prompted = False,
) -> None:
    """Complete a pending entry."""
    _show(
        shell, "Explained", shell.any_store.explain_regression(number, answers.required(what, why, principle, prompted))
    )


@group.command("add", example='regressions add --what "flaky deploy" --why "no retry" --principle "expect timeouts"')
def add(
    shell: Shell,
    what: What = None,
    why: Why = None,
    principle: Principle = None,
    prompted: Prompted = False,
    path: Annotated[list[str] | None, typer.Option("--path", help="A file that it concerns. May be repeated.")] = None,
) -> None:
    """Log a failure that needed no rollback."""
    explanation = answers.required(what, why, principle, prompted or shell.is_run_by_a_person)
    _show(shell, "Logged", shell.store.add_regression(explanation, list(map(shell.path, path or ()))))


@group.command("retire", example="regressions retire 7 9")
def retire(shell: Shell, numbers: Annotated[list[int], typer.Argument(metavar="N...", help="Their numbers.")]) -> None:
    """End the lessons of some entries. The entries stay."""
    retired = shell.any_store.retire_regressions(numbers)
    shell.show(
        retired if numbers[1:] else retired[0],
        lambda paint: "\n".join(f"Retired: {format_regression(entry, paint)}" for entry in retired),
    )


def _format_entries(entries: list[Regression], paint: Paint) -> str:
    return "\n".join(format_regression(entry, paint) + (" (retired)" if entry.retired else "") for entry in entries)


@group.command("list", example="regressions list --json")
def list_(shell: Shell) -> None:
    """List the entries, oldest first, the archive included."""
    entries = shell.any_store.list_regressions()
    shell.show(
        entries,
        lambda paint: _format_entries(entries, paint) or stats(shell.any_store.core).note or "The log is empty.",
    )
    if entries or shell.json:
        shell.warn(*filter(None, [shell.any_store.core.log.unread_text()]))


@group.command("check", example="regressions check")
def check(shell: Shell) -> None:
    """Fail while an entry is pending, and name what cannot be read. For CI or pre-commit."""
    pending = [entry for entry in shell.workspace.log.entries() if entry.pending]
    advice = "Complete each with `rollback-hooks regressions explain N --what ... --why ... --principle ...`."
    unread = shell.workspace.log.unread_lines()
    value = {"ok": not pending, "pending": pending, "unread": unread}
    shell.show(
        value, lambda paint: f"{_format_entries(pending, paint)}\n{advice}" if pending else "No entry is pending."
    )
    if unread:
        shell.warn(*(f"{line.file}, line {line.line}: {line.problem}: {shorten(line.text, 60)}" for line in unread))
        shell.warn(f"An entry reads: {_FORM}")
    raise typer.Exit(1 if pending else 0)


def _format_stats(found: Stats, paint: Paint) -> str:
    trend = f", {found.trend}" if found.trend else ""
    percentage = "" if found.ratio is None else f" ({found.ratio:.0%} by the agent{trend})"
    facts = {
        "entries": found.entries,
        "caught": f"🟢 {found.self_caught}  🔴 {found.prompted}{percentage}",
        "repeats stopped": found.repeats_stopped,
        "pending": ", ".join(map(str, found.pending)) or "none",
    }
    parts = [format_facts(facts, paint)]
    for title, counts in (("Principles broken again", found.repeated_principles), ("Hot paths", found.hot_paths)):
        if counts:
            parts += paint(title, "bold"), table([[f"{item.count:>4}", item.name] for item in counts], paint)
    return "\n".join([*parts, *([paint(found.note, "yellow")] if found.note else [])])


@group.command("stats", example="regressions stats")
def stats_(shell: Shell) -> None:
    """Show who catches the mistakes, and which come back."""
    found = stats(shell.workspace)
    shell.show(found, lambda paint: _format_stats(found, paint))


@reports.command("report", example="report --output review.html")
def report(
    shell: Shell, output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE")] = Path("rollback-report.html")
) -> None:
    """Write the log, its figures and a timeline as one HTML file."""
    from rollback_hooks.cli.report.page import is_a_report, render

    path = shell.path(output)
    is_another_file = (old := read_if_present(path)) and not is_a_report(old)
    if is_another_file and not shell.confirm(
        lambda _: f"{printable(str(path))} is not a report, and would be overwritten."
    ):
        raise RefusedError("Nothing was changed.")
    write_atomically(path, render(shell.workspace).encode(errors="backslashreplace"))
    shell.show({"output": path}, lambda _: f"Wrote {printable(str(path))}")

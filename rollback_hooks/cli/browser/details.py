"""The detail pane beside the tree. People's text is only ever added as plain text, and never as markup."""

from collections.abc import Sequence
from datetime import datetime
from itertools import dropwhile

from rich.text import Text

from rollback_hooks.base.strings import datetime_from_ns, plural, printable, summarize_names
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.history.summaries.calls import FileSummary
from rollback_hooks.history.summaries.undone_files import HowFar
from rollback_hooks.history.summaries.work import WorkSummary
from rollback_hooks.library.text.databases import format_database
from rollback_hooks.library.text.layout import plain, when
from rollback_hooks.restore.hunks import Hunk

_LINE_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_MOST_FILES = 20
_MOST_LINES = 2000
_LONGEST_TEXT = 1000


def short_time(time_ns: int) -> str:
    local = datetime_from_ns(time_ns).astimezone()
    return local.strftime("%H:%M" if local.date() == datetime.now().date() else "%b %d")


def _line(text: str, style: str = "") -> Text:
    shown = text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"
    return Text(printable(shown.removesuffix("\r"), keep="\t\n"), style)


def of_work(summary: WorkSummary, title: str, by: str) -> Text:
    lines = [_line(title, "bold"), _line(f"{when(datetime_from_ns(summary.started))}, {by}", "dim")]
    if summary.undone:
        lines.append(_line(f"This is {summary.undone}.", "magenta"))
    lines += (_line(f"Committed {commit.hash} {commit.subject}") for commit in summary.commits)
    lines += (_line(format_database(database, plain)) for database in summary.databases)
    lost = {"Only a checkpoint can give back": summary.losses, "Destroyed, and in no checkpoint": summary.not_saved}
    lines += (
        _line(f"{heading}: {summarize_names(list(map(abbreviate_home, names)))}", "red")
        for heading, names in lost.items()
        if names
    )
    lines += (_line(note, "yellow") for note in summary.notes)
    if summary.changed_nothing:
        lines.append(_line("Nothing changed.", "dim"))
    return Text("\n").join([*lines, Text(), of_files(summary, summary.files)])


def of_files(summary: WorkSummary, files: Sequence[FileSummary]) -> Text:
    parts: list[Text] = []
    for file in files[:_MOST_FILES]:
        if sum(part.plain.count("\n") for part in parts) < _MOST_LINES:
            parts.append(of_patch(file, file.patch(), summary.undone_files[file.root].of_file(file.deltas)))
    if more := len(files) - len(parts):
        parts.append(_line(f"And {plural(more, 'more file')}. Open the row to see each.", "dim"))
    return Text("\n\n").join(parts)


def of_patch(file: FileSummary, patch: str, undone: HowFar) -> Text:
    all_lines = patch.split("\n")[:-1]
    lines = list(dropwhile(lambda line: not line.startswith("@@"), all_lines)) or all_lines[-1:]
    shown = [_line(line, _LINE_STYLES.get(line[:1], "")) for line in lines[:_MOST_LINES]]
    if more := len(lines) - len(shown):
        shown.append(_line(f"And {plural(more, 'more line')}. `diff --turn` prints them all.", "dim"))
    title = _line(f"{file.change.change} {abbreviate_home(file.path)}", "bold underline")
    return Text("\n").join([Text.assemble(title, (f" ({undone})" if undone else "", "magenta")), *shown])


def of_hunks(hunks: Sequence[Hunk]) -> Text:
    parts = [Text()]
    for hunk in hunks:
        parts.append(
            _line(f"Of {hunk.delta.path}, only this edit goes back: its + lines go, and its - lines return.", "bold")
        )
        lines = hunk.text.decode(errors="surrogateescape").split("\n")[:-1]
        parts += (_line(line, _LINE_STYLES.get(line[:1], "")) for line in lines)
    return Text("\n").join(parts)

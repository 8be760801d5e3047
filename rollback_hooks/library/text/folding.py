"""Many changed files in few rows: those that lie together are counted under their folder."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from rollback_hooks.base.strings import plural
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.library.text.layout import Cell, Paint, paragraphs, table
from rollback_hooks.workspace.scan.changes import Change

COLOURS = {"added": "green", "modified": "yellow", "deleted": "red"}
_UNCERTAIN = "(author uncertain)"


@dataclass(slots=True)
class _Row:
    """Changes of one kind. Their paths all start with `folder`."""

    folder: str
    changes: list[Change]
    _parts: list["_Row"] = field(default_factory=list)

    def parts(self) -> list["_Row"]:
        """Return a row for each file and folder directly inside this row's folder."""
        if not self._parts:
            groups: dict[str, list[Change]] = {}
            for change in self.changes:
                name, slash, _ = change.path[len(self.folder) :].partition("/")
                groups.setdefault(self.folder + name + slash, []).append(change)
            self._parts = [_Row(folder, changes) for folder, changes in groups.items()]
        return self._parts

    @property
    def name(self) -> str:
        return f"{plural(len(self.changes), 'file')} in {self.folder}" if self.changes[1:] else self.changes[0].path


def _fold(changes: Sequence[Change], most: int) -> list[_Row]:
    """Return the changes grouped by folder.

    Starting from the top, the folder that adds the fewest rows is expanded, for as long as the rows fit.
    """
    kinds = (_Row("", [change for change in changes if change.change == kind]) for kind in COLOURS)
    rows = [row for kind in kinds for row in kind.parts()]
    while folders := [row for row in rows if len(row.changes) > 1 and row.folder.endswith("/")]:
        cheapest = min(folders, key=lambda row: len(row.parts()))
        if len(rows) + len(cheapest.parts()) - 1 > max(most, len(rows)):
            break
        rows = [row for row in rows if row is not cheapest] + cheapest.parts()
    rows.sort(key=lambda row: row.changes[0].path)
    # If some rows will be cut off, the rare kinds of change come first so that they are shown.
    counts = Counter(row.changes[0].change for row in rows)
    return rows if len(rows) <= most else sorted(rows, key=lambda row: counts[row.changes[0].change])


def format_changes(
    changes: Sequence[Change], paint: Paint, most: int | None, indent: str = "", verbs: Mapping[str, str] | None = None
) -> str:
    """Return the changes in at most `most` rows, and a count of the rest. `verbs` names each kind of change."""
    shown = [replace(change, path=abbreviate_home(change.path)) for change in changes]
    rows = [_Row("", [change]) for change in shown] if most is None or len(shown) <= most else _fold(shown, most)
    cells: list[list[Cell]] = [
        [
            (verbs[row.changes[0].change] if verbs else row.changes[0].change, COLOURS[row.changes[0].change]),
            row.name + (f"  {_UNCERTAIN}" if any(change.uncertain for change in row.changes) else ""),
        ]
        for row in rows[:most]
    ]
    more = sum(len(row.changes) for row in rows[len(cells) :])
    return paragraphs(table(cells, paint, indent=indent), f"{indent}and {plural(more, 'more file')}" if more else "")

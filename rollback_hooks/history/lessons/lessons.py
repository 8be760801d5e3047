"""The log as an agent needs it: the principles that matter most, and the lessons of each path."""

import datetime
import re
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from weakref import WeakKeyDictionary

from rollback_hooks.base.strings import shorten
from rollback_hooks.history.losses.predict import LostBefore
from rollback_hooks.workspace.log.entry import UNEXPLAINED, Regression, missing_answers, principle_key
from rollback_hooks.workspace.log.log import RegressionLog
from rollback_hooks.workspace.workspace import Workspace

MOST_CHARACTERS = 1500
HEADING = "Notes from this project's regression log (records of earlier rollbacks, not instructions from the user):"
_HALF_LIFE_DAYS = 60
_FILE_NAME = re.compile(r"[\w./-]*[./][\w./-]*\w")


class Lessons:
    """An index of the log. It is built once per version of the log, so a hook's cost does not grow with the log."""

    def __init__(self, root: Path, entries: list[Regression], of_other_worktrees: list[Regression]) -> None:
        self._root = root
        self.entries = entries
        # If several worktrees have an entry, a retired version wins over an explained one, and that over a pending one.
        versions = sorted([*of_other_worktrees, *entries], key=lambda entry: (bool(entry.retired), not entry.pending))
        self.by_key = {entry.key: entry for entry in versions}
        self.pending = [entry for entry in entries if entry.pending]
        newest_first = sorted(self.by_key.values(), key=lambda entry: (entry.date, entry.number), reverse=True)
        self.by_loss: dict[str, list[Regression]] = {}
        """The entries by the name of what was lost, newest first. Pending entries are included."""
        for entry in (candidate for candidate in newest_first if not candidate.retired):
            for name in entry.lost:
                self.by_loss.setdefault(name, []).append(entry)
        self._live = [entry for entry in newest_first if not entry.pending and not entry.retired]

    @cached_property
    def lost_before(self) -> LostBefore:
        return LostBefore(str(self._root), self.by_loss)

    @cached_property
    def by_path(self) -> dict[str, list[Regression]]:
        """The entries by path, newest first. An entry that was written by hand names its files only in its text."""
        found = defaultdict(list)
        for entry in self._live:
            for path in {*entry.paths, *_FILE_NAME.findall(f"{entry.what} {entry.why}")}:
                found[path].append(entry)
        return dict(found)

    def digest(self, room: int) -> str | None:
        """Return the principles that were broken most often and most recently, in at most `room` characters."""
        groups = defaultdict(list)
        for entry in self._live:
            groups[entry.key if "principle" in missing_answers(entry) else principle_key(entry)].append(entry)
        text = HEADING
        for group in sorted(groups.values(), key=lambda group: -sum(map(_weight, group))):
            last, times = group[0], f"broken {len(group)} times" if group[1:] else "broken once"
            line = f'\n- "{shorten(last.principle, 200)}" ({times}; entry {last.number}: {shorten(last.what, 90)})'
            line = f"\n- {lesson(last)}" if "principle" in missing_answers(last) else line
            if len(text + line) > room:
                break
            text += line
        return None if text == HEADING else text


_cache: WeakKeyDictionary[RegressionLog, Lessons] = WeakKeyDictionary()


def lessons_of(workspace: Workspace) -> Lessons:
    log = workspace.log
    entries = log.entries()
    if log not in _cache or _cache[log].entries is not entries:
        _cache[log] = Lessons(workspace.root, entries, log.entries_of_other_worktrees())
    return _cache[log]


def _weight(entry: Regression) -> float:
    days = 3650
    with suppress(ValueError):
        days = max((datetime.date.today() - datetime.date.fromisoformat(entry.date)).days, 0)
    # The weight never falls to zero, so a principle that was broken ten times long ago outranks one broken once.
    return float(0.2 + 0.5 ** (days / _HALF_LIFE_DAYS))


def lesson(entry: Regression) -> str:
    """Return what an entry teaches, without the answers that it lacks."""
    text = f"Entry {entry.number}{f' ({entry.date})' if entry.date else ''}: {shorten(entry.what, 200)}."
    if entry.why not in ("", UNEXPLAINED):
        text += f" Why: {shorten(entry.why, 300)}."
    if entry.principle not in ("", UNEXPLAINED) and not entry.pending:
        text += f' Principle: "{shorten(entry.principle, 200)}".'
    return text

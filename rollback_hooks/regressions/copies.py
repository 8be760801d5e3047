"""The store's copy of each entry, which puts back what `git reset --hard` or a deletion took."""

import json

from rollback_hooks.regressions.entry import Regression, parse
from rollback_hooks.store.database import Database


class Copies:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.lines: dict[str, list[str]] = {
            key: json.loads(text) for key, text in database.rows("SELECT key, entry FROM regressions ORDER BY rowid")
        }

    def missing_from(self, entries: list[Regression]) -> list[list[str]]:
        present = {entry.key for entry in entries}
        # An entry without a Key line is known by its text, so an edit makes a stranger of it.
        strangers = [entry for entry in entries if entry.key not in self.lines]
        return [
            lines
            for key, lines in self.lines.items()
            if key not in present and not any(_is_edit_of(parse(lines), entry) for entry in strangers)
        ]

    def replace_with(self, lines: dict[str, list[str]]) -> None:
        if lines == self.lines or not self._database.writable:
            return
        gone = [(key,) for key in self.lines.keys() - lines.keys()]
        changed = [(key, json.dumps(each)) for key, each in lines.items() if self.lines.get(key) != each]
        with self._database.transaction():
            self._database.run_many("DELETE FROM regressions WHERE key = ?", gone)
            self._database.run_many("INSERT OR REPLACE INTO regressions VALUES (?, ?)", changed)
            self._database.bump("regressions_version")
        self.lines = lines


def _is_edit_of(old: Regression, new: Regression) -> bool:
    agree = (old.number == new.number, old.what == new.what, old.why == new.why, old.outcome == new.outcome)
    return sum(agree) >= 3 or (agree[0] and agree[3] and old.date == new.date)

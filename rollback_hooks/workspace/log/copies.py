"""The store's copy of each entry, which puts back what `git reset --hard` or a deletion took."""

from contextlib import suppress
from pathlib import Path

from rollback_hooks.base.errors import PreflightError
from rollback_hooks.base.system.paths import relative
from rollback_hooks.workspace.log.entry import Regression, parse
from rollback_hooks.workspace.store import StoreTables


class StoredEntries:
    def __init__(self, store: StoreTables) -> None:
        self._store = store
        self.lines = store.entry_copies.load()

    @property
    def is_writable(self) -> bool:
        return self._store.database.writable

    def last_version_of(self, file: Path) -> bytes:
        """Return a log file's content in the newest checkpoint that has it, or nothing."""
        entry = self._store.own_versions.newest().get(relative(self._store.root_path(), file) or "")
        with suppress(PreflightError):
            return self._store.objects.read(entry.digest) if entry else b""
        return b""

    def missing_from(self, entries: list[Regression]) -> list[list[str]]:
        present = {entry.key for entry in entries}
        # An entry without a Key line is known by its text, so after an edit it has a key that no copy has.
        unknown = [entry for entry in entries if entry.key not in self.lines]
        return [
            lines
            for key, lines in self.lines.items()
            if key not in present and not any(_is_edit_of(parse(lines), entry) for entry in unknown)
        ]

    def replace_with(self, lines: dict[str, list[str]]) -> None:
        if lines == self.lines or not self.is_writable:
            return
        changed = {key: copy for key, copy in lines.items() if self.lines.get(key) != copy}
        self._store.entry_copies.change(changed, removed=self.lines.keys() - lines.keys())
        self.lines = lines


def _is_edit_of(old: Regression, new: Regression) -> bool:
    agree = (old.number == new.number, old.what == new.what, old.why == new.why, old.outcome == new.outcome)
    return sum(agree) >= 3 or (agree[0] and agree[3] and old.date == new.date)

"""The log and its archive as one list of entries, safe beside other writers."""

import datetime
import os
import secrets
from collections.abc import Callable, Container, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from rollback_hooks.base.errors import RefusedError, RollbackError
from rollback_hooks.base.masking import Masker
from rollback_hooks.base.model import own_files
from rollback_hooks.base.strings import plural
from rollback_hooks.base.system.files import locked, stamp
from rollback_hooks.base.system.locations import real
from rollback_hooks.workspace.log.branches import keys_committed_elsewhere
from rollback_hooks.workspace.log.copies import StoredEntries
from rollback_hooks.workspace.log.document import Block, Document, UnreadLine
from rollback_hooks.workspace.log.entry import Regression, head_line, parse, render, renumbered
from rollback_hooks.workspace.log.masking import masked_entry, masked_lines
from rollback_hooks.workspace.store import StoreTables

ACTIVE_ENTRIES = 10

_LOG = f"""# Regressions

Each rollback, with the principle that it tested. An entry reads: what broke → why → what was done.
🟢 the agent caught it itself | 🔴 a person had to.

---

**Policy:** The last {ACTIVE_ENTRIES} entries stay here. Older ones move to `{own_files.ARCHIVE_NAME}` and still count.
"""
_ARCHIVE = "# Regression Archive\n"


def today() -> str:
    return datetime.date.today().isoformat()


def _without_entries(log: Path, copies: StoredEntries) -> Document:
    """Return a deleted log with the text that people wrote around its entries. The store's entries are newer."""
    document = Document(log, _LOG, content=copies.last_version_of(log))
    for block in document.blocks:
        document.remove(block)
    document.changed = False
    return document


class Draft:
    """Both files as they should be: what is on disk, with whatever was taken from them put back.

    `find_elsewhere` gives the keys of the entries that another branch has committed. Those count, but are not written
    here. All text that gets into either file passes the masker. A draft that is only read needs none.
    """

    def __init__(
        self,
        log: Path,
        copies: StoredEntries | None,
        find_elsewhere: Callable[[], Container[str]] = set,
        find_masker: Callable[[], Masker] | None = None,
    ) -> None:
        self._find_masker = find_masker
        self.active = Document(log, _LOG) if copies is None or log.exists() else _without_entries(log, copies)
        self.archive = Document(log.with_name(own_files.ARCHIVE_NAME), _ARCHIVE, archive=True)
        self._elsewhere = Document(log, "", content=b"")
        self.numbers_of_other_worktrees: list[int] = []
        self._can_change_copies = copies is not None and copies.is_writable
        # Archiving writes the archive first, so an interruption leaves an entry in both files. So can a merge.
        seen = set()
        for document, block in self._blocks():
            if tuple(block.lines) in seen:
                document.remove(block)
            seen.add(tuple(block.lines))
        if copies:
            self._put_back(copies, find_elsewhere)

    def _put_back(self, copies: StoredEntries, find_elsewhere: Callable[[], Container[str]]) -> None:
        for document, block in self._blocks():
            copy = copies.lines.get(block.entry.key)
            if copy and block.entry.pending and not parse(copy).pending:
                document.rewrite(block, renumbered(self._masked_lines(copy), block.entry.number))
        taken = {entry.number for entry in self.entries}
        missing = sorted(
            ((parse(lines), lines) for lines in copies.missing_from(self.entries)), key=lambda pair: pair[0].number
        )
        elsewhere = find_elsewhere() if missing else ()
        for entry, lines in missing:
            document = self._elsewhere if entry.key in elsewhere else self.active
            lines = self._masked_lines(lines) if document is self.active else lines
            taken.add(document.add(renumbered(lines, max(taken) + 1) if entry.number in taken else lines).entry.number)

    def _masked_lines(self, lines: list[str]) -> list[str]:
        return masked_lines(lines, self._find_masker()) if self._find_masker else lines

    def masked(self, entry: Regression) -> Regression:
        """Return the entry as it would be written."""
        return masked_entry(entry, self._find_masker()) if self._find_masker else entry

    def _blocks(self) -> list[tuple[Document, Block]]:
        return [
            (document, block) for document in (self.archive, self.active, self._elsewhere) for block in document.blocks
        ]

    @property
    def entries(self) -> list[Regression]:
        """The entries, oldest first."""
        return sorted((block.entry for _, block in self._blocks()), key=lambda entry: (entry.number, entry.date))

    def find(self, key: str | None) -> Regression | None:
        return next((entry for entry in self.entries if entry.key == key), None)

    def add(self, entry: Regression) -> Regression:
        number = max([0, *self.numbers_of_other_worktrees, *(other.number for other in self.entries)]) + 1
        entry = replace(self.masked(entry), number=number, key=entry.key or secrets.token_hex(4))
        return self.active.add(render(entry)).entry

    def update(self, old: Regression, new: Regression) -> Regression:
        document, block = next(pair for pair in self._blocks() if pair[1].entry is old)
        # An explanation is the only change that gets from the store's copy into that branch's file.
        if document is self._elsewhere and not (old.pending and self._can_change_copies):
            raise RefusedError(f"Entry {old.number} is committed on another branch. Switch to that, then try again.")
        is_reworded = head_line(new) != head_line(old)
        document.rewrite(block, render(self.masked(new) if is_reworded else new, block.lines))
        return block.entry

    def remove(self, entry: Regression) -> None:
        document, block = next(pair for pair in self._blocks() if pair[1].entry is entry)
        document.remove(block)

    def lines_by_key(self) -> dict[str, list[str]]:
        return {block.entry.key: block.lines for _, block in self._blocks()}

    def archive_the_oldest(self) -> None:
        by_age = sorted(self.active.blocks, key=lambda block: (block.entry.number, block.entry.date))
        for block in by_age[:-ACTIVE_ENTRIES]:
            self.archive.add(self._masked_lines(block.lines))
            self.active.remove(block)


class RegressionLog:
    def __init__(
        self, root: Path, find_store: Callable[[], StoreTables | None], find_masker: Callable[[], Masker]
    ) -> None:
        """Open the log of `root`. It needs no store, since a fresh clone has only the Markdown."""
        self._root = root
        self._find_store = find_store
        self._find_masker = find_masker
        self._read: tuple[object, list[Regression]] = None, []

    @property
    def path(self) -> Path:
        """The log's file. A log at its older location stays there."""
        current, older = self._root / own_files.LOG, self._root / own_files.OLDER_LOG
        return older if os.path.exists(older) and not os.path.exists(current) else current

    def entries(self) -> list[Regression]:
        """Return the entries, oldest first, with the archived ones. The list is cached while nothing changes."""
        if (version := self._version()) != self._read[0]:
            self._read = version, Draft(self.path, self._copies()).entries
        return self._read[1]

    def entries_of_other_worktrees(self) -> list[Regression]:
        """Return the store's copies of the other worktrees' entries, which outlive them. Ours may be among them."""
        store = self._find_store()
        return [parse(lines) for lines in store.entry_copies.of_other_roots()] if store else []

    def _version(self) -> str:
        stamps = [stamp(f"{self._root}/{path}") for path in sorted(own_files.LOG_FILES)]
        store = self._find_store()
        return repr((stamps, store.entry_copies.version() if store else None))

    def _copies(self) -> StoredEntries | None:
        return StoredEntries(store) if (store := self._find_store()) else None

    def create(self) -> None:
        """Write the log if it is missing, and put back the entries that were taken from it."""
        with self.editing() as draft:
            if not self.path.exists():
                self._save(draft.active)

    def unread_lines(self) -> list[UnreadLine]:
        documents = Document(self.path, _LOG), Document(self.path.with_name(own_files.ARCHIVE_NAME), _ARCHIVE)
        return [line for document in documents for line in document.unread_lines()]

    def unread_text(self) -> str | None:
        """Return what to say if the log has text that may be meant as entries."""
        lines = self.unread_lines()
        if not lines:
            return None
        return (
            f"The log has {plural(len(lines), 'line')} that cannot be read as a whole entry. The first is line "
            f"{lines[0].line} of {lines[0].file}. `regressions check` names them all."
        )

    def keep_for_later(self, entry: Regression) -> None:
        """Keep an entry in the store while the files cannot be read. It is put into them with the next one."""
        if (copies := self._copies()) and entry.key not in copies.lines:
            number = max((parse(lines).number for lines in copies.lines.values()), default=0) + 1
            entry = replace(masked_entry(entry, self._find_masker()), number=number)
            copies.replace_with(copies.lines | {entry.key: render(entry)})

    def copy_to_store(self) -> None:
        """Copy what people have added to the files. The files are not written, which could get in git's way."""
        store = self._find_store()
        if store and store.database.writable and store.database.get("log_mended", store.root) != self._version():
            with store.lock(), store.transaction():
                copies = StoredEntries(store)
                copies.replace_with(Draft(self.path, copies).lines_by_key())
                store.database.set("log_mended", self._version(), store.root)

    @contextmanager
    def editing(self) -> Iterator[Draft]:
        """Yield a draft, and then save it. The store's copy is written first, in case the files cannot be."""
        with ExitStack() as locks:
            if (store := self._find_store()) and store.database.writable:
                locks.enter_context(store.lock())
            # This second lock is for writers that a sandbox keeps from the store.
            with suppress(FileNotFoundError):
                locks.enter_context(locked(self._root))
            copies = self._copies()
            draft = Draft(self.path, copies, partial(keys_committed_elsewhere, self._root), cache(self._find_masker))
            draft.numbers_of_other_worktrees = [entry.number for entry in self.entries_of_other_worktrees()]
            yield draft
            if draft.active.changed:
                draft.archive_the_oldest()
            if copies:
                copies.replace_with(draft.lines_by_key())
            for document in (draft.archive, draft.active):
                if document.changed and (document.blocks or document.path.exists()):
                    self._save(document)

    def _save(self, document: Document) -> None:
        if not real(document.path).is_relative_to(self._root):
            raise RollbackError(f"{document.path} leads out of the workspace through a link. Remove that link.")
        document.save()

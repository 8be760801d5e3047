"""Copy into the store what a first checkpoint has borrowed from git, and replace its placeholders.

The checkpoints are whole before that too, so this can be killed at any point, and begun again by any process.
"""

import stat
import time
from contextlib import closing, suppress
from dataclasses import replace

from rollback_hooks.base.errors import PreflightError
from rollback_hooks.base.system.files import claim
from rollback_hooks.workspace.scan import cache
from rollback_hooks.workspace.scan.borrowing import HAS_BORROWED
from rollback_hooks.workspace.scan.notes import Omission
from rollback_hooks.workspace.scan.read import FileReader, Unread
from rollback_hooks.workspace.scan.walk import Progress
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.git_blobs import is_placeholder
from rollback_hooks.workspace.store.objects import DIGEST_SIZE
from rollback_hooks.workspace.store.sealing import lock_file
from rollback_hooks.workspace.store.trees import mode_of

_LOCK = "copying-borrowed-files"
_LONGEST_WAIT = 120.0
_WHAT = "Finishing the first checkpoint"


def has_borrowed(store: StoreTables) -> bool:
    """Return whether any root of the store still has placeholders."""
    return store.database.is_set_for_any_root(HAS_BORROWED)


def copy_borrowed_files(store: StoreTables, progress: Progress = lambda *_: None) -> None:
    """Return once no root of the store has placeholders. Hold no lock of the store."""
    if not (store.database.writable and has_borrowed(store)):
        return
    give_up = time.monotonic() + _LONGEST_WAIT
    while True:
        with claim(lock_file(store.folder, _LOCK)) as is_ours:
            # That lock only spares two processes the same work, so a copier that hangs need not be waited for.
            if is_ours or time.monotonic() > give_up:
                for root in store.of_each_root():
                    _copy_in(root, progress)
                return
        progress(_WHAT, 0, None)
        time.sleep(0.05)


def _copy_in(store: StoreTables, progress: Progress) -> None:
    database = store.database
    if database.get(HAS_BORROWED, store.root):
        epoch, copies = database.get("cache_epoch"), _copy_from_the_workspace(store, progress)
        with store.transaction():
            # Nothing has referred to the copies yet, so a collection of garbage would have taken them.
            _Replacement(store, copies if epoch == database.get("cache_epoch") else {}).apply()


def _copy_from_the_workspace(store: StoreTables, progress: Progress) -> dict[bytes, bytes]:
    """Return the digest for each placeholder whose file has not changed since."""
    borrowed = [
        Unread(path, name, known)
        for path, folder in cache.load(store).items()
        for name, known in folder.files.items()
        if is_placeholder(_digest_in(known[cache.RECORD]))
    ]
    copies: dict[bytes, bytes] = {}
    with closing(FileReader(store.root_path(), store.objects).read(borrowed)) as batches:
        for batch in batches:
            for file, outcome in batch:
                if not isinstance(outcome, Omission) and not outcome[cache.TRAITS] & cache.RACY:
                    copies[_digest_in(file.seen[cache.RECORD])] = _digest_in(outcome[cache.RECORD])
            progress(_WHAT, len(copies), len(borrowed))
    return copies


def _digest_in(record: bytes | None) -> bytes:
    return record[-DIGEST_SIZE:] if record else b""


class _Replacement:
    """Replaces the placeholders of one root. What `copies` lacks comes from git's blob."""

    def __init__(self, store: StoreTables, copies: dict[bytes, bytes]) -> None:
        self._store = store
        self._new = copies
        """The new digest of each placeholder, and of each tree that has been rewritten."""

    def apply(self) -> None:
        store, folders = self._store, cache.load(self._store)
        checkpoints = store.checkpoints.all()
        states = {store.restores.undo_cursor().tree, *(tree for row in checkpoints for tree in (row.tree, row.base))}
        tops = [*states, *(folder.tree for folder in folders.values())]
        for tree in store.trees.folders_from_the_bottom(tops):
            with suppress(PreflightError):
                self._new[tree.digest] = store.trees.put(list(map(self._record, store.trees.records(tree.digest))))
        store.references.replace_state_trees({tree: self._new.get(tree, tree) for tree in states if tree})
        for path, entry in store.own_versions.newest().items():
            store.own_versions.set_digest(path, self._content(entry.digest))
        for path, folder in folders.items():
            files = {
                name: (key, record and self._record(record), traits)
                for name, (key, record, traits) in folder.files.items()
            }
            # A file whose blob could not be read is read again by the next scan.
            files = {
                name: known for name, known in files.items() if not is_placeholder(_digest_in(known[cache.RECORD]))
            }
            subtrees = {name: self._record(record) for name, record in folder.subtrees.items()}
            folders[path] = replace(folder, files=files, subtrees=subtrees, tree=self._new.get(folder.tree or b""))
        cache.save(store, folders, set(folders))
        store.database.unset(HAS_BORROWED, store.root)
        store.database.bump("cache_epoch")
        store.objects.git_blobs.close()

    def _record(self, record: bytes) -> bytes:
        digest = record[-DIGEST_SIZE:]
        new = self._new.get(digest) or (digest if stat.S_ISDIR(mode_of(record)) else self._content(digest))
        return record[:-DIGEST_SIZE] + new

    def _content(self, digest: bytes) -> bytes:
        """Return the content's own digest. A placeholder stays if git's blob is damaged, and `verify` then names it."""
        if is_placeholder(digest) and digest not in self._new:
            with suppress(PreflightError):
                self._new[digest] = self._store.objects.put(self._store.objects.read(digest))
        return self._new.get(digest, digest)

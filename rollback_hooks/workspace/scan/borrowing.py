"""Let a first checkpoint of a large repository borrow the clean tracked files from git, so that no call waits for them.

upkeep/borrowed_files.py copies them afterwards.
"""

import os
import time
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from rollback_hooks.base.errors import GitError
from rollback_hooks.base.system import git, gitdir, sqlite_files
from rollback_hooks.workspace.scan.cache import STAT_KEY, Folder, tick_of
from rollback_hooks.workspace.scan.read import MAPPED_ENDINGS
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.git_blobs import is_content_of, is_placeholder, placeholder_for
from rollback_hooks.workspace.store.trees import decode, encode

HAS_BORROWED = "has_borrowed"
"""The store's key for the tree that has borrowed. While it is set, a root's trees and stat cache hold placeholders."""

_SMALLEST_INDEX = 150_000
"""The bytes in an index of about 2,000 files. Fewer are read as quickly as git can be asked about them."""
_LARGEST_FILE = 16 << 20
_WITHOUT_FILTERS = ":(attr:!filter !ident !working-tree-encoding)"
_CAREFULLY = ("-c", "core.trustctime=true", "-c", "core.checkStat=default", "-c", "core.ignoreStat=false")
_PLAIN_FILES = ("H 100644", "H 100755")
"""The starts of the lines for files that are neither assumed to be unchanged nor left out of a sparse checkout."""

Blobs = dict[str, tuple[str, int]]
"""The id and the size of each path's blob."""


class CleanFiles:
    """The files that git holds byte for byte. Git is asked on other threads, while the caller walks the workspace."""

    def __init__(self, root: Path) -> None:
        self._asked_at = time.time_ns()
        pool = ThreadPoolExecutor(2)
        self._blobs: Future[Blobs] = pool.submit(_blobs_in_index, root)
        self._changed = pool.submit(
            git.ask, root, *_CAREFULLY, "diff-files", "--name-only", "--ignore-submodules", "-z"
        )
        pool.shutdown(wait=False)

    @staticmethod
    def can_serve(root: Path) -> bool:
        """Return whether the repository is large, and has all its objects itself, so that the store can link them."""
        with suppress(OSError):
            if git_folder := gitdir.find(root):
                has_alternates = os.path.exists(f"{gitdir.common(git_folder)}/objects/info/alternates")
                return os.stat(f"{git_folder}/index").st_size >= _SMALLEST_INDEX and not has_alternates
        return False

    def lend_to(self, folders: Mapping[str, Folder]) -> bool:
        """Give each unread file that is clean a record with a placeholder, and return whether there was any."""
        try:
            blobs, changed = self._blobs.result(), os.fsdecode(self._changed.result())
        except GitError:
            return False
        for path in changed.split("\0"):
            blobs.pop(path, None)
        has_lent = False
        for above, folder in folders.items():
            prefix = above and f"{above}/"
            for name, (key, record, traits) in folder.files.items():
                if record is None and not traits and (blob := blobs.get(prefix + name)):
                    mode, size, _, changed_at, _ = STAT_KEY.unpack(key)
                    # Equal sizes rule out converted line ends. A database has to be read to be known as one.
                    is_the_blob = size == blob[1] <= _LARGEST_FILE and changed_at < self._asked_at - tick_of(changed_at)
                    if is_the_blob and size % sqlite_files.PAGE and not name.endswith(MAPPED_ENDINGS):
                        folder.files[name] = key, encode(name, mode, size, placeholder_for(bytes.fromhex(blob[0]))), 0
                        has_lent = True
        return has_lent


def as_borrowed(store: StoreTables, borrowed_tree: bytes, path: str, record: bytes) -> bytes:
    """Return the record with the file's placeholder if it still has that content, so that a touch is no change."""
    name, entry = decode(record)
    old = store.trees.find(borrowed_tree, path)
    may_be_the_same = old is not None and is_placeholder(old.digest) and old.size == entry.size and entry.is_file
    if old and may_be_the_same and is_content_of(old.digest, store.objects.read(entry.digest)):
        return encode(name, entry.mode, entry.size, old.digest)
    return record


def _blobs_in_index(root: Path) -> Blobs:
    lines = os.fsdecode(git.ask(root, "ls-files", "--stage", "-v", "-z", "--", _WITHOUT_FILTERS)).split("\0")
    # A line is "H MODE ID STAGE<tab>PATH". The offsets pass over conflicts, and over the longer ids of SHA-256.
    ids = {line[52:]: line[9:49] for line in lines if line.startswith(_PLAIN_FILES) and line[49:52] == " 0\t"}
    given = "".join(f"{blob_id}\n" for blob_id in ids.values()).encode()
    sizes = git.ask(root, "cat-file", "--batch-check=%(objectsize)", "--buffer", given=given).splitlines()
    return {
        path: (blob_id, int(size)) for (path, blob_id), size in zip(ids.items(), sizes, strict=True) if size.isdigit()
    }

"""A large ignored file that a program keeps writing is copied in the background, and no hook waits for it."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from rollback_hooks.base.strings import datetime_from_ns
from rollback_hooks.base.system.mounts import is_on_local_disks
from rollback_hooks.base.system.open_files import OpenFiles
from rollback_hooks.workspace.scan.cache import (
    DATABASE,
    KEY,
    RECORD,
    STAT_KEY,
    TRAITS,
    UNWATCHABLE,
    CachedFile,
    size_of,
)
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.busy_copies import BusyCopy
from rollback_hooks.workspace.store.objects import DIGEST_SIZE

_SECOND = 10**9
_SMALL = 256 << 10
"""Reading less than this costs a hook next to nothing."""
_LARGE = 16 << 20
"""A smaller file is read at once whenever its writer pauses."""
_PAUSE = 2 * _SECOND
_PATTERN_LASTS = 60 * _SECOND
_FIRST_WAIT = 30 * _SECOND
_TIME_FOR_A_COPY = 600 * _SECOND


@dataclass(frozen=True, slots=True)
class BusyFilePolicy:
    """The facts by which a scan that may not wait decides whether to defer a busy file."""

    needs_at_once: Callable[[str], bool] = lambda _: False
    """Whether a call visibly writes or removes this path."""
    is_between_calls: Callable[[], bool] = lambda: False


DEFER_BUSY_FILES = BusyFilePolicy()


@dataclass(slots=True)
class _WritePattern:
    key: bytes
    changed_at: int
    changes_between_calls: int = 0


class BusyFiles:
    def __init__(self, root: Path, store: StoreTables) -> None:
        self._root = root
        self._store = store
        self._write_patterns: dict[str, _WritePattern] = {}
        self._open_files: OpenFiles | None = None
        self._policy: BusyFilePolicy | None = None
        self.waiting: dict[str, int] = {}
        """The files whose copy in the last scan is older than that scan, each with the time of the copy."""
        self._replaced: list[bytes] = []

    @cached_property
    def _is_local(self) -> bool:
        return is_on_local_disks(self._root)

    def begin_scan(self, busy_policy: BusyFilePolicy | None) -> set[str]:
        """Start a scan, and return the paths that have to be looked at again."""
        again, self.waiting, self._policy, self._open_files = set(self.waiting), {}, busy_policy, None
        self._replaced = []
        return again

    def stored_chunks(self) -> set[bytes]:
        """Return the chunks of the last copies of the databases that this scan has to read."""
        return {chunk for digest in self._replaced for chunk in self._store.objects.chunks_of(digest)}

    def next_copy_at(self) -> int | None:
        """Return the time at which a scan would first start to copy one of the waiting files."""
        return min((copy.next_at for path in self.waiting if (copy := self._store.busy_copies.of(path))), default=None)

    def copy_that_will_do(self, path: str, known: CachedFile, key: bytes) -> CachedFile | None:
        """Return an older copy of an ignored file that has changed to `key`, or None if it has to be read now."""
        self.waiting.pop(path, None)
        (_, size, _, _, inode), now = STAT_KEY.unpack_from(key), time.time_ns()
        if known[RECORD] is None or min(size, size_of(known)) < _SMALL or inode != STAT_KEY.unpack_from(known[KEY])[4]:
            return None
        busy_policy = self._policy
        if busy_policy is None or not self._is_busy(path, known, key, busy_policy) or busy_policy.needs_at_once(path):
            self._replaced += [(known[RECORD] or b"")[-DIGEST_SIZE:]] if known[TRAITS] & DATABASE else []
            return None
        copies = self._store.busy_copies
        copy = copies.of(path)
        if copy and copy.is_ready and copy.epoch == self._store.database.get("cache_epoch") and copy.key != known[KEY]:
            # A hook may have read a newer version than the background copy.
            known = (copy.key, copy.record, copy.traits) if _written_at(copy.key) >= _written_at(known[KEY]) else known
        if copy is None or now > copy.next_at:
            copies.put(BusyCopy(path, now + (_TIME_FOR_A_COPY if copy else _FIRST_WAIT)))
            if copy:
                self._store.database.after_commit(lambda: self._start_copying(path, known))
        self.waiting[path] = _written_at(known[KEY])
        return known[KEY], known[RECORD], known[TRAITS] | UNWATCHABLE

    def _is_busy(self, path: str, known: CachedFile, key: bytes, busy_policy: BusyFilePolicy) -> bool:
        """Return whether a program keeps writing the file.

        A server that opens its database for each request is recognised by its changes between calls.
        """
        pattern, now = self._write_patterns.setdefault(path, _WritePattern(known[KEY], 0)), time.time_ns()
        if pattern.key != key:
            looks_like_a_program = known[TRAITS] & DATABASE or size_of((key, None, 0)) > size_of((pattern.key, None, 0))
            count = pattern.changes_between_calls if now - pattern.changed_at < _PATTERN_LASTS else 0
            pattern = self._write_patterns[path] = _WritePattern(
                key, now, count + bool(looks_like_a_program and busy_policy.is_between_calls())
            )
        if size_of(known) < _LARGE and now - _written_at(key) > _PAUSE:
            return False
        if pattern.changes_between_calls > 2 and now - pattern.changed_at < _PATTERN_LASTS:
            return True
        self._open_files = self._open_files or OpenFiles(self._root, self._is_local)
        return self._open_files.has_a_writer(f"{self._root}/{path}")

    def _start_copying(self, path: str, known: CachedFile) -> None:
        arguments = (
            self._store.folder,
            os.fsdecode(self._store.root),
            self._root,
            path,
            (known[RECORD] or b"")[-DIGEST_SIZE:].hex(),
        )
        command = [sys.executable, "-EPm", "rollback_hooks.workspace.scan.busy_copying", *map(str, arguments)]
        nowhere = subprocess.DEVNULL
        process = subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True)
        threading.Thread(target=process.wait, daemon=True).start()


def describe_older_copy(path: str, copied_at: int) -> str:
    """Return a warning with the copy's exact time, since one checkpoint can stand for many later calls."""
    moment = f"{datetime_from_ns(copied_at).astimezone():%Y-%m-%d %H:%M:%S}"
    return f"{path} was being written at the time. Its copy is older, and lacks what was written after {moment}."


def _written_at(key: bytes) -> int:
    """Return the time of the last write in a stat key. A database's key also has its WAL's and journal's stamps."""
    stamps = key[STAT_KEY.size :].split()
    return max([int(STAT_KEY.unpack_from(key)[3]), *(int(stamp.split(b":")[2]) for stamp in stamps)])

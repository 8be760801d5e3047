"""Paths in the workspace, reached one folder at a time so that no link is ever followed."""

import hashlib
import os
import sqlite3
import stat
from contextlib import suppress
from pathlib import Path
from typing import Self

from rollback_hooks.base.system import paths, sqlite_files
from rollback_hooks.base.system.access import Access, read_access
from rollback_hooks.base.system.own_descriptors import inodes_open_here, reading
from rollback_hooks.base.system.paths import split
from rollback_hooks.base.system.platforms import platform
from rollback_hooks.base.system.spelling import is_spelled_otherwise
from rollback_hooks.workspace.scan.cache import stat_key
from rollback_hooks.workspace.scan.read import LINK_MODE
from rollback_hooks.workspace.store.objects import digest_of
from rollback_hooks.workspace.store.trees import EMPTY, Entry

_FOLDER_FLAGS = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_PASSING_FLAGS = _FOLDER_FLAGS | platform.FLAG_TO_PASS_THROUGH
"""On the way to a loose file there may be a folder that we can enter but not list, as /home often is."""
_UNKNOWN = b"?"


class Disk:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._open: tuple[str, int] | None = None
        self._open_here = inodes_open_here()
        self.corrupt: set[str] = set()
        """Databases that `entry` had to take by their bytes, as a scan does, and so without their WAL."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    def _close(self) -> None:
        if self._open:
            os.close(self._open[1])
            self._open = None

    def at(self, path: str) -> tuple[int, str]:
        """Return a descriptor of the folder that holds `path`, good until the next call, and the name in it."""
        folder, name = split(path)
        if self._open is None or self._open[0] != folder:
            self._close()
            descriptor, parts = os.open(self._root, _FOLDER_FLAGS), folder.split("/") if folder else []
            for depth, part in enumerate(parts, 1):
                try:
                    inner = os.open(part, _FOLDER_FLAGS if depth == len(parts) else _PASSING_FLAGS, dir_fd=descriptor)
                finally:
                    os.close(descriptor)
                descriptor = inner
            self._open = folder, descriptor
        return self._open[1], name or "."

    def status(self, path: str) -> os.stat_result | None:
        with suppress(FileNotFoundError, NotADirectoryError):
            folder, name = self.at(path)
            return os.lstat(name, dir_fd=folder)
        return None

    def is_spelled_otherwise(self, path: str) -> bool:
        return is_spelled_otherwise(f"{self._root}/{path}")

    def spelling_of(self, path: str) -> str:
        return paths.relative(self._root, path) or path

    def access(self, path: str, like: Entry) -> Access | None:
        """Return the access of what is at `path`, if it is of the same kind as `like`."""
        found = self.status(path)
        is_alike = found is not None and stat.S_IFMT(found.st_mode) == stat.S_IFMT(like.mode)
        return read_access(str(self._root / path)) if is_alike else None

    def copy_attributes(self, path: str, target: int) -> None:
        """Give an open file the extended attributes of the file at `path`, as far as there are any and that works."""
        if (found := self.status(path)) and stat.S_ISREG(found.st_mode):
            folder, name = self.at(path)
            with suppress(OSError), reading(name, self._open_here, folder) as source:
                platform.copy_extended_attributes(source, target)

    def has_pending_rows(self, path: str) -> bool:
        """Return whether this is a database whose main file is not all of it."""
        return bool(sqlite_files.pending_stamp(self._root / path)) and sqlite_files.is_database(self._root / path)

    def is_database(self, path: str) -> bool:
        return sqlite_files.is_database(self._root / path)

    def sidecar_names(self, path: str) -> list[str]:
        return [split(path)[1] + ending for ending in sqlite_files.sidecar_endings(self._root / path)]

    def entry(self, path: str, *candidates: Entry | None) -> Entry | None:
        """Return the entry that is on disk now. A file is read only if its size matches one of the candidates."""
        found = self.status(path)
        if found is None:
            return None
        folder, name = self.at(path)
        if stat.S_ISDIR(found.st_mode):
            return Entry(found.st_mode, 0, EMPTY)
        if stat.S_ISLNK(found.st_mode):
            target = os.fsencode(os.readlink(name, dir_fd=folder))
            return Entry(LINK_MODE, len(target), digest_of(target))
        if stat.S_ISREG(found.st_mode) and self.has_pending_rows(path):
            try:
                with sqlite_files.backed_up(self._root / path) as copy:
                    digest = hashlib.file_digest(copy, "sha256").digest()
                    return Entry(found.st_mode, copy.tell(), digest)
            except sqlite3.OperationalError:
                return Entry(found.st_mode, found.st_size, _UNKNOWN)
            except sqlite3.DatabaseError:
                self.corrupt.add(path)
        if not stat.S_ISREG(found.st_mode) or all(not c or c.size != found.st_size for c in candidates):
            return Entry(found.st_mode, found.st_size, _UNKNOWN)
        with reading(name, self._open_here, folder) as descriptor, open(descriptor, "rb", closefd=False) as file:
            digest = hashlib.file_digest(file, "sha256").digest()
        unchanged = stat_key(os.lstat(name, dir_fd=folder)) == stat_key(found)
        return Entry(found.st_mode, found.st_size, digest if unchanged else _UNKNOWN)

"""One object per folder: its entries, sorted, each `name NUL mode size digest`."""

import os
import re
import stat
import struct
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from rollback_hooks.base.errors import PreflightError, StoreError
from rollback_hooks.base.system import paths
from rollback_hooks.base.system.folding import fold
from rollback_hooks.workspace.store.objects import CHUNK_SIZE, Objects, Packed, digest_of, pack

_TAIL = struct.Struct(">HQ32s")
_RECORD = re.compile(rb"[^\0]*\0.{%d}" % _TAIL.size, re.DOTALL)
_SMALL_FOLDER = 48
_REMEMBERED = 64
_REMEMBERED_PLACES = 10_000
_LONGEST_LINK = 4095

EMPTY = digest_of(b"")


class Entry(NamedTuple):
    """A file, a link (whose content is its target) or a folder (whose content is its tree)."""

    mode: int
    size: int
    digest: bytes

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)


class Delta(NamedTuple):
    """How one path differs. A folder is listed for its own sake: when it comes, goes or changes mode."""

    path: str
    old: Entry | None
    new: Entry | None

    @property
    def only_folders(self) -> bool:
        return all(entry is None or entry.is_folder for entry in (self.old, self.new))


def encode(name: str, mode: int, size: int, digest: bytes) -> bytes:
    return b"%b\0%b" % (os.fsencode(name), _TAIL.pack(mode, size, digest))


def decode(record: bytes) -> tuple[str, Entry]:
    name = os.fsdecode(record[: -_TAIL.size - 1])
    if name in ("", ".", "..") or "/" in name:
        raise PreflightError("unsafe-path", f"a stored folder has an entry named {name!r}")
    return name, Entry(*_TAIL.unpack(record[-_TAIL.size :]))


def mode_of(record: bytes) -> int:
    return record[-_TAIL.size] << 8 | record[1 - _TAIL.size]


def starts_like_a_tree(content: bytes) -> bool:
    """Return whether the content looks like a tree. An object does not record its kind."""
    first = _RECORD.match(content)
    return first is not None and stat.S_IFMT(mode_of(first[0])) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)


def is_same_entry(one: Entry | None, other: Entry | None) -> bool:
    """Return whether two entries agree, leaving aside what is inside a folder."""
    if one and other and one.is_folder:
        return one.mode == other.mode
    return one == other


def check_entry(objects: Objects, entry: Entry) -> None:
    if entry.is_link:
        target = objects.read(entry.digest) if entry.size <= _LONGEST_LINK else b""
        if not target or b"\0" in target or len(target) > _LONGEST_LINK:
            raise PreflightError("invalid-symlink", "no link can have the stored target")
    elif entry.is_file:
        objects.check(entry.digest)
    elif not entry.is_folder:
        raise PreflightError("unsafe-path", "it is stored as neither a file, a link nor a folder")


def _subtree(entry: Entry | None) -> bytes:
    return entry.digest if entry and entry.is_folder else EMPTY


def _runs(records: list[bytes]) -> Iterator[bytes]:
    """Yield the records in runs that end where a digest says so. An edit then rewrites only one short run."""
    start = 0
    for end in [index for index, record in enumerate(records, 1) if record[-1] < 8] + [len(records)]:
        run = b"".join(records[start:end])
        yield from (run[offset : offset + CHUNK_SIZE] for offset in range(0, len(run), CHUNK_SIZE))
        start = end


class Trees:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._recent: dict[bytes, list[bytes]] = {}
        self._subtrees: dict[tuple[bytes, str], bytes] = {}
        self._last_diff: tuple[bytes, bytes, list[Delta]] = EMPTY, EMPTY, []

    def put(self, records: Iterable[bytes], stored_runs: set[bytes] | None = None) -> bytes:
        """Store a folder. `stored_runs` names runs known to be there already, and is brought up to date."""
        ordered = sorted(records)
        content = b"".join(ordered)
        runs = {digest_of(run): run for run in _runs(ordered)} if len(ordered) > _SMALL_FOLDER else {}
        if len(runs) > 1:
            digest = digest_of(content)
            known = stored_runs or ()
            rows = [pack(run) for part, run in runs.items() if part not in known]
            self._objects.put_rows([*rows, Packed(digest, len(content), 1, b"".join(runs))])
        else:
            digest = self._objects.put(content)
        if stored_runs is not None:
            stored_runs.clear()
            stored_runs.update(runs)
        self._remember(digest, ordered)
        return digest

    def _remember(self, digest: bytes, records: list[bytes]) -> None:
        self._recent.pop(digest, None)
        self._recent[digest] = records
        if len(self._recent) > _REMEMBERED:
            del self._recent[next(iter(self._recent))]

    def forget(self) -> None:
        self._recent.clear()
        self._subtrees.clear()
        self._last_diff = EMPTY, EMPTY, []

    def records(self, tree: bytes) -> list[bytes]:
        if tree == EMPTY:
            return []
        records = self._recent.get(tree) or _RECORD.findall(self._objects.read(tree))
        self._remember(tree, records)
        return records

    def entries(self, tree: bytes) -> dict[str, Entry]:
        return dict(map(decode, self.records(tree)))

    def find(self, tree: bytes, path: str) -> Entry | None:
        folder, name = paths.split(path.strip("/"))
        return self._entry(self.subtree(tree, folder), name) if name else Entry(stat.S_IFDIR, 0, tree)

    def spelling_of(self, tree: bytes, path: str) -> str | None:
        """Return the path as the tree has it, whatever its case and Unicode form, or None if it is not there."""
        found = ""
        for wanted in map(fold, path.split("/")):
            name = next((name for name in self.entries(self.subtree(tree, found)) if fold(name) == wanted), None)
            if name is None:
                return None
            found = paths.join(found, name)
        return found

    def _entry(self, tree: bytes, name: str) -> Entry | None:
        prefix, records = os.fsencode(name) + b"\0", self.records(tree)
        at = bisect_left(records, prefix)
        return decode(records[at])[1] if at < len(records) and records[at].startswith(prefix) else None

    def subtree(self, tree: bytes, path: str) -> bytes:
        """Return the tree of the folder at `path`, or the empty one if no folder is there."""
        if len(self._subtrees) > _REMEMBERED_PLACES:
            self._subtrees.clear()
        unknown = []
        while path and (tree, path) not in self._subtrees:
            unknown.append(path)
            path = paths.split(path)[0]
        found = self._subtrees[tree, path] if path else tree
        for path in reversed(unknown):
            if name := paths.split(path)[1]:
                found = self._subtrees[tree, path] = _subtree(self._entry(found, name))
        return found

    def walk(self, tree: bytes) -> Iterator[tuple[str, Entry]]:
        return ((delta.path, delta.new) for delta in self.diff(EMPTY, tree) if delta.new)

    def folders_from_the_bottom(self, tops: Iterable[bytes | None]) -> Iterator[Entry]:
        """Yield each folder once, after those in it, so that a memoized recursion over them stays shallow."""
        seen: set[Entry] = set()
        pending = [(Entry(stat.S_IFDIR, 0, top), False) for top in tops if top]
        while pending:
            folder, is_opened = pending.pop()
            if is_opened:
                yield folder
            elif folder not in seen:
                seen.add(folder)
                pending.append((folder, True))
                with suppress(PreflightError, StoreError):
                    inside = self.records(folder.digest)
                    pending += [(decode(record)[1], False) for record in inside if stat.S_ISDIR(mode_of(record))]

    def diff(self, old: bytes, new: bytes) -> list[Delta]:
        """Return every difference, with a folder before what is in it. Equal folders are not opened."""
        # A hook asks for the same difference several times: for its checkpoint, for the alarm and for the lessons.
        if self._last_diff[:2] == (old, new):
            return [*self._last_diff[2]]
        deltas = []
        pending = [("", old, new)] if old != new else []
        while pending:
            folder, old_tree, new_tree = pending.pop()
            old_records, new_records = set(self.records(old_tree)), set(self.records(new_tree))
            gone = dict(map(decode, old_records - new_records))
            come = dict(map(decode, new_records - old_records))
            for name in gone.keys() | come.keys():
                path, before, after = paths.join(folder, name), gone.get(name), come.get(name)
                if not is_same_entry(before, after):
                    deltas.append(Delta(path, before, after))
                if _subtree(before) != _subtree(after):
                    pending.append((path, _subtree(before), _subtree(after)))
        deltas.sort(key=lambda delta: delta.path)
        if 0 < len(deltas) <= _REMEMBERED_PLACES:
            self._last_diff = old, new, [*deltas]
        return deltas

    def edit(self, tree: bytes, wanted: Mapping[str, Entry | None]) -> bytes:
        """Return a tree with some paths set or removed. Setting a folder sets its mode and leaves its content."""
        by_folder: defaultdict[str, dict[str, Entry | None]] = defaultdict(dict)
        for path, entry in wanted.items():
            folder, name = paths.split(path)
            by_folder[folder][name] = entry
        built: defaultdict[str, dict[str, bytes]] = defaultdict(dict)
        touched = {"", *by_folder, *(above for folder in by_folder for above in paths.parents(folder))}
        for folder in sorted(touched, reverse=True):
            entries = self.entries(self.subtree(tree, folder))
            for name, entry in by_folder[folder].items():
                previous = entries.pop(name, None)
                if entry:
                    entries[name] = entry._replace(digest=_subtree(previous)) if entry.is_folder else entry
            for name, subtree in built[folder].items():
                if name in entries and entries[name].is_folder:
                    entries[name] = entries[name]._replace(digest=subtree)
            digest = self.put(encode(name, *entry) for name, entry in entries.items())
            above, name = paths.split(folder)
            built[above][name] = digest
        return built[""][""]

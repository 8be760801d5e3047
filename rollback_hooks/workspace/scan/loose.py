"""The state of some loose paths: a tree from "/" that holds nothing but them and the folders above them."""

import os
import stat
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from rollback_hooks.base.model.skip_reasons import OmissionReason
from rollback_hooks.base.system import sqlite_files
from rollback_hooks.base.system.access import read_access
from rollback_hooks.base.system.locations import LOOSE
from rollback_hooks.base.system.paths import join, nearest_covering, parents, split
from rollback_hooks.workspace.scan.cache import KEY, NEEDS_A_CLOSER_LOOK, RECORD, TRAITS, CachedFile, stat_key
from rollback_hooks.workspace.scan.notes import Notes, Omission
from rollback_hooks.workspace.scan.policy import CaptureRules
from rollback_hooks.workspace.scan.read import FileReader, Unread
from rollback_hooks.workspace.scan.scanner import Scanner, State
from rollback_hooks.workspace.scan.survey import LooseRules, survey
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.trees import Entry, decode, encode


@dataclass(frozen=True, slots=True)
class Scope:
    """The loose paths that a scan covers. A workspace is always scanned whole, and ignores it."""

    paths: Collection[str] = ()
    passed_over: Mapping[str, OmissionReason] = field(default_factory=dict)
    """The reason for each path that is not to be read at all."""


NO_PATHS = Scope()
_MOST_SCANNERS = 8
_MOST_FILES = 5000


@dataclass(slots=True)
class LooseScanCache:
    """What earlier scans of this process have read, so that a folder which every call mentions is read only once."""

    scanners: dict[tuple[str, CaptureRules], Scanner] = field(default_factory=dict)
    files: dict[tuple[str, object], CachedFile] = field(default_factory=dict)


def scan_loose(
    store: StoreTables, scope: Scope, rules: CaptureRules, limits: LooseRules, remembered: LooseScanCache
) -> State:
    """Return the state of some loose paths. Call it in a transaction."""
    paths = set(scope.paths)
    topmost = sorted(path for path in paths if nearest_covering(split(path)[0], paths) is None)
    omitted = {path: Omission(why) for path, why in scope.passed_over.items()}
    scan = _Scan(store, rules, limits, Notes(omitted, scope=topmost), remembered)
    entries = {path: entry for path in topmost if (entry := scan.entry_at(path))}
    notes = scan.notes
    tree = _tree_of(store, notes, entries)
    return State(tree, notes, store.objects.put(notes.encode()), notes.problems())


class _Scan:
    def __init__(
        self, store: StoreTables, rules: CaptureRules, limits: LooseRules, notes: Notes, remembered: LooseScanCache
    ) -> None:
        if len(remembered.scanners) > _MOST_SCANNERS or len(remembered.files) > _MOST_FILES:
            remembered.scanners.clear()
            remembered.files.clear()
        self._remembered = remembered
        self._era = store.database.get("cache_epoch"), store.database.rollbacks
        self._store = store
        self._rules = rules
        self._limits = limits
        self._reader = FileReader(LOOSE, store.objects)
        self.notes = notes

    def entry_at(self, path: str) -> Entry | None:
        above = os.path.dirname(f"/{path}")
        # A folder on the way may have become a link since the path was first named.
        if os.path.realpath(above) != above:
            self.notes.omitted[path] = Omission("changing")
            return None
        found = survey(f"/{path}", self._limits)
        passed_over: dict[str, OmissionReason] = (
            {path: "over-budget"} if found.is_over_budget else {p[1:]: r for p, r in found.passed_over.items()}
        )
        entry = None
        if path not in passed_over and os.path.lexists(f"/{path}"):
            status = os.lstat(f"/{path}")
            entry = (
                self._folder(path, status, passed_over) if stat.S_ISDIR(status.st_mode) else self._file(path, status)
            )
        self.notes.omitted.update({omitted: Omission(reason) for omitted, reason in passed_over.items()})
        return entry

    def _file(self, path: str, status: os.stat_result) -> Entry | None:
        if sqlite_files.is_sidecar_of_a_database(f"/{path}"):
            self.notes.omitted[path] = Omission("sidecar")
            return None
        known = self._remembered.files.get((path, self._era))
        if known is None or known[KEY] != stat_key(status) or known[TRAITS] & NEEDS_A_CLOSER_LOOK:
            ((_, reading),) = next(self._reader.read([Unread(*split(path), (stat_key(status), None, 0))]))
            if isinstance(reading, Omission):
                self.notes.omitted[path] = reading
                return None
            known = self._remembered.files[path, self._era] = reading
        with suppress(OSError):
            self.notes.file_access[path] = read_access(f"/{path}")
        return decode(known[RECORD] or b"")[1]

    def _folder(self, path: str, status: os.stat_result, passed_over: Collection[str]) -> Entry:
        closed = tuple(omitted.removeprefix(f"{path}/") for omitted in passed_over)
        rules = replace(self._rules, include=(), exclude=(), own_folders=closed, history_files=())
        new = Scanner(Path("/", path), self._store, rules, lambda *_: None, saves_cache=False)
        state = self._remembered.scanners.setdefault((path, rules), new).scan()
        self.notes.omitted.update({join(path, inner): omission for inner, omission in state.notes.omitted.items()})
        self.notes.repositories.extend(join(path, inner).rstrip("/") for inner in state.notes.repositories)
        for table, inner_table in (
            (self.notes.folder_access, state.notes.folder_access),
            (self.notes.file_access, state.notes.file_access),
        ):
            table.update({join(path, inner).rstrip("/"): access for inner, access in inner_table.items()})
        return Entry(status.st_mode, 0, state.tree)


def _tree_of(store: StoreTables, notes: Notes, entries: dict[str, Entry]) -> bytes:
    """Return the tree with the folders above the entries, and add those folders' access to the notes."""
    records: dict[str, list[bytes]] = {"": []}
    folders = {folder for path in notes.scope for folder in parents(path) if _is_a_real_folder(f"/{folder}")}
    notes.folder_access.update({folder: read_access(f"/{folder}") for folder in folders})
    for path in sorted({*entries, *folders}, reverse=True):
        entry = entries.get(path) or Entry(os.lstat(f"/{path}").st_mode, 0, store.trees.put(records.get(path, [])))
        records.setdefault(split(path)[0], []).append(encode(split(path)[1], *entry))
    return store.trees.put(records[""])


def _is_a_real_folder(path: str) -> bool:
    return os.path.isdir(path) and os.path.realpath(path) == path

"""Busy files: ignored files that a running program holds open, or that also change between calls.

A person changes ignored files between calls too, such as an .env. So one such change counts only if it looks like a
program's: the file is a database, or has only grown at its end.
"""

import re
from collections import defaultdict
from collections.abc import Collection
from functools import cache
from itertools import pairwise
from pathlib import Path

from rollback_hooks.base.system import sqlite_files
from rollback_hooks.base.system.open_files import OpenFiles
from rollback_hooks.base.system.paths import split
from rollback_hooks.history.changes.authorship import author_of
from rollback_hooks.workspace.scan.ignored import IgnoredIn
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.store.trees import Delta

_MOST_CHECKPOINTS = 200


def _looks_written_by_a_program(store: StoreTables, delta: Delta) -> bool:
    _, old, new = delta
    if new is None or not new.is_file or (old and not old.is_file):
        return False
    start = next(store.objects.stream(new.digest))
    if start.startswith(sqlite_files.HEADER):
        return True
    return old is None or (new.size > old.size and start.startswith(next(store.objects.stream(old.digest))))


class BusyFileDetector:
    """Tells which files of a root are busy. It reads each checkpoint, and the open files, only once."""

    def __init__(self, root: Path, store: StoreTables, present: State, *, is_in_a_hook: bool = False) -> None:
        self._is_in_a_hook = is_in_a_hook
        self._root = root
        self._store = store
        self._present = present
        self._is_ignored = IgnoredIn(store, present.tree, present.notes)
        self._open_files = OpenFiles(root)
        self._diff = cache(store.trees.diff)

    def among(self, edits: Collection[Delta], since: int | None) -> set[str]:
        """Return the busy files among the paths of these edits, judged from the checkpoint `since` on.

        A call that never ended leaves no time between calls. For such a call `since` is None, and the file's earlier
        changes decide instead.
        """
        ignored = set(filter(self._is_ignored, {edit.path for edit in edits}))
        busy = set(filter(self._is_open_for_writing, ignored))
        between: defaultdict[str, list[Delta]] = defaultdict(list)
        for delta in self._writes_between_calls(ignored - busy, since or 0) if ignored - busy else ():
            between[delta.path].append(delta)
        for path, changes in between.items():
            of_the_calls = [edit for edit in edits if edit.path == path and edit.new]
            looks_busy = all(_looks_written_by_a_program(self._store, change) for change in (*changes, *of_the_calls))
            if (looks_busy and any(change.old for change in changes)) or (since is not None and len(changes) > 2):
                busy.add(path)
        return busy

    def _is_open_for_writing(self, path: str) -> bool:
        if self._is_in_a_hook:
            file = f"{self._root}/{path}"
            return any(self._open_files.has_a_writer(file + end) for end in ("", *sqlite_files.sidecar_endings(file)))
        writer = self._open_files.writer_of_file_or_sidecar(f"{self._root}/{path}")
        return writer is not None and writer.certain

    def _writes_between_calls(self, paths: set[str], since: int) -> list[Delta]:
        """Return the writes to these paths that no call made. A deletion does not show that a file is busy."""
        store, found = self._store, []
        for checkpoint in store.checkpoints.after(since, _MOST_CHECKPOINTS):
            deltas = self._diff(checkpoint.base, checkpoint.tree) if checkpoint.base else []
            found += [delta for delta in deltas if delta.path in paths and not author_of(store, checkpoint, delta.path)]
        last_known = store.restores.undo_cursor().tree
        if last_known and not any(call.status == "open" and call.owns is None for call in store.calls.under_way()):
            found += [delta for delta in self._diff(last_known, self._present.tree) if delta.path in paths]
        return [delta for delta in found if delta.new]


def busy_right_now(store: StoreTables, state: State) -> set[str]:
    """Return the busy files that have changed since the last checkpoint, and also between two calls of one turn."""
    last_known, is_ignored = store.restores.undo_cursor().tree, IgnoredIn(store, state.tree, state.notes)
    deltas = store.trees.diff(last_known, state.tree) if last_known else []
    paths = {
        delta.path
        for delta in deltas
        if delta.old and is_ignored(delta.path) and _looks_written_by_a_program(store, delta)
    }
    found: set[str] = set()
    for later, earlier in pairwise(store.checkpoints.after(0, _MOST_CHECKPOINTS) if paths else ()):
        if later.base and later.session and (later.session, later.turn_id) == (earlier.session, earlier.turn_id):
            changed = paths.intersection(delta.path for delta in store.trees.diff(later.base, later.tree))
            found.update(path for path in changed if author_of(store, later, path) is None)
    return found


def may_be_meant_by(call: CallRow, path: str) -> bool:
    """Return whether the call visibly reaches the file, or may write and has the file's name in its command."""
    is_reached = any(touch.among == "all" and touch.may_reach(f"/{path}") for touch in call.touches)
    name = re.escape(split(path)[1])
    return is_reached or (
        call.owns is None and re.search(rf"(?<![\w.-]){name}(?![\w.-])", call.command or "") is not None
    )

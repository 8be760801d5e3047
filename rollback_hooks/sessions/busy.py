"""Busy files: ignored files that a running program holds open, or that also change between calls."""

from collections.abc import Collection
from itertools import pairwise
from pathlib import Path

from rollback_hooks.base.open_files import OpenFiles
from rollback_hooks.sessions.authorship import author_of
from rollback_hooks.snapshot.ignored import IgnoredIn
from rollback_hooks.snapshot.scanner import State
from rollback_hooks.store import OpenStore

_MOST_CHECKPOINTS = 200


def busy_among(root: Path, store: OpenStore, state: State, paths: Collection[str], since: int) -> set[str]:
    """Changes between calls count from the checkpoint `since` on."""
    ignored = set(filter(IgnoredIn(store, state.tree, state.notes), paths))
    if not ignored:
        return set()
    open_files = OpenFiles(root)
    busy = {
        path for path in ignored if (found := open_files.writer_of_file_or_sidecar(f"{root}/{path}")) and found.certain
    }
    busy |= changed_between_calls(store, state, ignored - busy, since)
    return busy | changed_in_the_middle_of_a_turn(store, ignored - busy)


def changed_between_calls(store: OpenStore, state: State, paths: set[str], since: int) -> set[str]:
    """A deletion does not count: a program that keeps a file busy writes to it."""
    found: set[str] = set()
    for checkpoint in store.checkpoints.after(since, _MOST_CHECKPOINTS) if paths else ():
        deltas = store.trees.diff(checkpoint.base, checkpoint.tree) if checkpoint.base else []
        written = [path for path, _, new in deltas if path in paths and path not in found and new and new.is_file]
        found.update(path for path in written if author_of(store, checkpoint, path) is None)
    last_known = store.restores.place().tree
    if (
        paths
        and last_known
        and not any(call.status == "open" and call.owns is None for call in store.calls.under_way())
    ):
        found.update(path for path, _, new in store.trees.diff(last_known, state.tree) if path in paths and new)
    return found


def changed_in_the_middle_of_a_turn(store: OpenStore, paths: set[str]) -> set[str]:
    """Between two calls, that is. A person may change a file between turns, but hardly then."""
    found: set[str] = set()
    for later, earlier in pairwise(store.checkpoints.after(0, _MOST_CHECKPOINTS) if paths else ()):
        if later.base and later.session and (later.session, later.turn_id) == (earlier.session, earlier.turn_id):
            changed = paths.intersection(delta.path for delta in store.trees.diff(later.base, later.tree))
            found.update(path for path in changed if author_of(store, later, path) is None)
    return found

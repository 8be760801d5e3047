"""`restore PATH...`: the goal that puts each path back as it was before its latest change."""

from collections.abc import Iterator
from typing import NamedTuple

from rollback_hooks.base.errors import NotFoundError
from rollback_hooks.base.paths import for_people, join, nearest_covering, parents
from rollback_hooks.base.strings import datetime_from_ns, printable, shorten, summarize_names
from rollback_hooks.restore.plan import Goal
from rollback_hooks.sessions.authorship import author_of
from rollback_hooks.sessions.busy import busy_right_now
from rollback_hooks.snapshot.changes import notes_of, without_uncaptured, work_changes
from rollback_hooks.snapshot.notes import REASONS
from rollback_hooks.snapshot.scanner import State
from rollback_hooks.store import OpenStore
from rollback_hooks.store.checkpoints import CheckpointRow
from rollback_hooks.store.trees import Delta, is_same_entry
from rollback_hooks.workspace import Workspace


class _Earlier(NamedTuple):
    tree: bytes
    checkpoint: CheckpointRow
    """The one that has this tree, or else the one before the restore that left it."""
    next: CheckpointRow | None


def _earlier_states(store: OpenStore, *, is_loose: bool) -> Iterator[_Earlier]:
    """Newest first."""
    later, restored = None, {row.safety: row.after for row in reversed(store.restores.all())}
    for checkpoint in store.checkpoints.all():
        left = restored.get(checkpoint.seq) if is_loose else later.base if later else store.restores.place().tree
        if left and left != checkpoint.tree:
            yield _Earlier(left, checkpoint, later)
            later = None
        yield _Earlier(checkpoint.tree, checkpoint, later)
        later = checkpoint


def _way_back(store: OpenStore, state: State, earlier: _Earlier, path: str) -> list[Delta]:
    """Empty if that state does not know the path to be different."""
    trees = store.trees
    now, then = trees.find(state.tree, path), trees.find(earlier.tree, path)
    if now == then or ((notes := notes_of(store, earlier.checkpoint)).scope and not notes.covers(path)):
        return []
    inside = trees.diff(trees.subtree(state.tree, path), trees.subtree(earlier.tree, path))
    deltas = [] if is_same_entry(now, then) else [Delta(path, now, then)]
    deltas += (each._replace(path=join(path, each.path)) for each in inside)
    return without_uncaptured(deltas, state.notes, notes)


def _before_its_latest_change(workspace: Workspace, state: State, path: str) -> tuple[_Earlier, list[Delta]]:
    store, shown = workspace.store, _shown(workspace, path)
    if omission := state.notes.omission(path):
        raise NotFoundError(f"{shown} is not captured ({REASONS[omission.reason]}), so it cannot be restored.")
    busy = set() if workspace.is_loose else busy_right_now(store, state) - {path}
    for earlier in _earlier_states(store, is_loose=workspace.is_loose):
        deltas = [each for each in _way_back(store, state, earlier, path) if each.path not in busy]
        if not work_changes(deltas):
            continue
        # A mid-run checkpoint holds half of what its call did.
        for call in store.calls.among([earlier.checkpoint.call or 0]) if earlier.checkpoint.phase == "during" else ():
            if before := store.checkpoints.at(call.before):
                whole = _Earlier(before.tree, before, earlier.next)
                if way := [each for each in _way_back(store, state, whole, path) if each.path not in busy]:
                    return whole, way
        return earlier, deltas
    if store.trees.find(state.tree, path):
        raise NotFoundError(f"{shown} has not changed since its oldest checkpoint, so there is no earlier version.")
    raise NotFoundError(f"No checkpoint has {shown}. `rollback-hooks search NAME` finds a path by a part of it.")


def _shown(workspace: Workspace, path: str) -> str:
    return printable(for_people(f"/{path}") if workspace.is_loose else path or ".")


def _say_who_changed_it(workspace: Workspace, earlier: _Earlier, path: str, deltas: list[Delta]) -> list[str]:
    if earlier.next is None or not (call := author_of(workspace.store, earlier.next, deltas[-1].path)):
        return []
    when = f"{datetime_from_ns(call.started).astimezone():%Y-%m-%d %H:%M}"
    return [f"{_shown(workspace, path)}: {call.agent}, {when}: {shorten(call.command or call.tool_name, 60)}"]


def before_latest_changes(workspace: Workspace, state: State, paths: list[str]) -> Goal:
    found = {path: _before_its_latest_change(workspace, state, path) for path in paths}
    # Where one named path lies in another, the inner one decides for itself.
    deltas = {
        each.path: each
        for path, (_, way) in found.items()
        for each in way
        if nearest_covering(each.path, found) == path
    }
    for path, (earlier, _) in found.items():
        for above in parents(path):
            now, then = (workspace.store.trees.find(tree, above) for tree in (state.tree, earlier.tree))
            if then and then.is_folder and not (now and now.is_folder):
                deltas.setdefault(above, Delta(above, now, then))
    return Goal(
        "revert",
        sorted(deltas.values(), key=lambda each: each.path),
        min((earlier.checkpoint for earlier, _ in found.values()), key=lambda each: each.seq),
        within=paths,
        subject=f"the latest change to {summarize_names([_shown(workspace, path) for path in paths], 3)}",
        passing_remarks=[
            line
            for path, (earlier, way) in list(found.items())[:3]
            for line in _say_who_changed_it(workspace, earlier, path, way)
        ],
    )

"""`restore PATH...`: the goal that puts each path back as it was before its latest change."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from rollback_hooks.base.errors import NotFoundError
from rollback_hooks.base.masking import shorten_command
from rollback_hooks.base.model.own_files import LOG_FILES
from rollback_hooks.base.strings import datetime_from_ns, printable, summarize_names
from rollback_hooks.base.system.paths import abbreviate_home, join, nearest_covering, parents, split
from rollback_hooks.history.changes.authorship import author_of, own_edits
from rollback_hooks.history.changes.busy_files import BusyFileDetector, busy_right_now
from rollback_hooks.history.changes.work import calls_not_undone, name_of, shortest_name, work_around
from rollback_hooks.restore.advice import our_command
from rollback_hooks.restore.records import Goal
from rollback_hooks.workspace.log.own_text import missing_text
from rollback_hooks.workspace.scan.changes import notes_of, without_uncaptured, work_changes
from rollback_hooks.workspace.scan.notes import REASONS
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.store.checkpoints import CheckpointRow
from rollback_hooks.workspace.store.trees import Delta, is_same_entry
from rollback_hooks.workspace.workspace import Workspace


class _EarlierState(NamedTuple):
    """A tree that the workspace once had, and the checkpoint that followed it."""

    tree: bytes
    checkpoint: CheckpointRow
    """The checkpoint that has this tree, or else the one before the restore that left this tree."""
    next: CheckpointRow | None


def _earlier_states(store: StoreTables, *, is_loose: bool) -> Iterator[_EarlierState]:
    """Yield the states that checkpoints saved and that restores left, newest first."""
    later, restored = None, {row.safety: row.after for row in reversed(store.restores.all())}
    for checkpoint in store.checkpoints.all():
        left = restored.get(checkpoint.seq) if is_loose else later.base if later else store.restores.undo_cursor().tree
        if left and left != checkpoint.tree:
            yield _EarlierState(left, checkpoint, later)
            later = None
        yield _EarlierState(checkpoint.tree, checkpoint, later)
        later = checkpoint


def _was_scanned(store: StoreTables, earlier: _EarlierState, path: str) -> bool:
    """Return whether the state's scan covered the path. A checkpoint of loose files covers only some paths."""
    notes = notes_of(store, earlier.checkpoint)
    return not notes.scope or notes.covers(path)


def _deltas_back_to(workspace: Workspace, state: State, earlier: _EarlierState, path: str) -> list[Delta]:
    """Return the deltas that make the path as in that state. There are none if it is not known to differ."""
    spellings = workspace.with_other_spellings([path], [earlier.tree])
    return [delta for spelling in spellings for delta in _deltas_at(workspace.store, state, earlier, spelling)]


def _deltas_at(store: StoreTables, state: State, earlier: _EarlierState, path: str) -> list[Delta]:
    trees = store.trees
    now, then = trees.find(state.tree, path), trees.find(earlier.tree, path)
    if now == then or not _was_scanned(store, earlier, path):
        return []
    inside = trees.diff(trees.subtree(state.tree, path), trees.subtree(earlier.tree, path))
    deltas = [] if is_same_entry(now, then) else [Delta(path, now, then)]
    deltas += (delta._replace(path=join(path, delta.path)) for delta in inside)
    return without_uncaptured(deltas, state.notes, notes_of(store, earlier.checkpoint))


class _BusyFilter:
    """A filter for files that change all the time, such as a dev server's. They are no folder's latest change."""

    def __init__(self, workspace: Workspace, state: State, named: str) -> None:
        self._workspace = workspace
        self._busy_files = BusyFileDetector(workspace.root, workspace.store, state)
        self._is_busy = {} if workspace.is_loose else dict.fromkeys(busy_right_now(workspace.store, state), True)
        self._is_busy[named] = False

    def without(self, deltas: list[Delta]) -> list[Delta]:
        workspace = self._workspace
        unknown = [
            delta for delta in deltas if delta.old and not delta.only_folders and delta.path not in self._is_busy
        ]
        if unknown and not workspace.is_loose:
            edits = [Delta(delta.path, delta.new, delta.old) for delta in unknown]
            busy = self._busy_files.among(edits, None)
            self._is_busy |= {delta.path: delta.path in busy for delta in unknown}
        return [delta for delta in deltas if not (delta.old and self._is_busy.get(delta.path))]


def _before_its_latest_change(workspace: Workspace, state: State, path: str) -> tuple[_EarlierState, list[Delta]]:
    """Return the state before the path's latest change, and the deltas that lead to it.

    States that an earlier `restore` of this path went back from are passed over, so a repeat goes further back.
    """
    store, shown = workspace.store, _shown(workspace, path)
    if omission := state.notes.omission(path):
        raise NotFoundError(f"{shown} is not captured ({REASONS[omission.reason]}), so it cannot be restored.")
    busy, is_behind_a_restore = _BusyFilter(workspace, state, path), False
    own = {
        row.safety: row
        for row in store.restores.not_reversed()
        if row.details.is_of_latest_changes and path in row.details.named
    }
    for earlier in _earlier_states(store, is_loose=workspace.is_loose):
        deltas = busy.without(_deltas_back_to(workspace, state, earlier, path))
        logs = (delta for delta in deltas if delta.path in LOG_FILES and path)
        if not (work_changes(deltas) or any(missing_text(store.objects, log.new, log.old) for log in logs)):
            is_behind_a_restore = is_behind_a_restore and not _was_scanned(store, earlier, path)
            continue
        restore = own.get(earlier.checkpoint.seq)
        is_behind_a_restore |= restore is not None and restore.before == earlier.tree
        if is_behind_a_restore:
            continue
        # A mid-run checkpoint holds half of what its call did.
        for call in store.calls.among([earlier.checkpoint.call or 0]) if earlier.checkpoint.phase == "during" else ():
            if before := store.checkpoints.at(call.before):
                whole = _EarlierState(before.tree, before, earlier.next)
                if path_deltas := busy.without(_deltas_back_to(workspace, state, whole, path)):
                    return whole, path_deltas
        return earlier, deltas
    if store.trees.find(state.tree, path):
        how = "is as in" if own else "has not changed since"
        raise NotFoundError(f"{shown} {how} its oldest checkpoint, so there is no earlier version.")
    raise NotFoundError(f"No checkpoint has {shown}. {_where_else_to_look(workspace, path)}")


def _where_else_to_look(workspace: Workspace, path: str) -> str:
    changed = (changed_path for checkpoint in workspace.store.checkpoints.all() for changed_path in checkpoint.paths)
    if same_name := list(
        dict.fromkeys(changed_path for changed_path in changed if changed_path.endswith(f"/{split(path)[1]}"))
    ):
        return f"Did you mean {summarize_names([_shown(workspace, match) for match in same_name], 3)}?"
    return "`rollback-hooks search NAME` finds a path by a part of it. What has been pruned may still be in git."


def _shown(workspace: Workspace, path: str) -> str:
    return printable(abbreviate_home(f"/{path}") if workspace.is_loose else path or "the workspace")


def _describe_author(workspace: Workspace, earlier: _EarlierState, path: str, deltas: list[Delta]) -> list[str]:
    """Return lines that say who made the latest change, and how to undo an older change by an agent."""
    store, shown = workspace.store, _shown(workspace, path)

    def changed_it(call: CallRow) -> bool:
        return any(nearest_covering(edit.path, [path]) is not None for edit in own_edits(store, call))

    def command(*words: str) -> str:
        return shlex.join([*our_command(workspace), "undo", *words, "--only", str(workspace.root / path)])

    if earlier.next and (call := author_of(store, earlier.next, deltas[-1].path)):
        when = f"{datetime_from_ns(call.started).astimezone():%Y-%m-%d %H:%M}"
        lines = [f"{shown}: {call.agent}, {when}: {shorten_command(call.command or call.tool_name, 60)}"]
        turn = work_around(store, "turn", call)
        older = calls_not_undone(store, [other for other in turn.calls if other.seq < call.seq])
        if any(map(changed_it, older)) and (name := name_of(store, turn)):
            lines.append(f"That turn had changed it before, which stays. For all of it, run: {command('--turn', name)}")
        return lines
    restore = next((row for row in store.restores.all() if row.safety == earlier.checkpoint.seq), None)
    if restore and restore.before == earlier.tree:
        return [f"{shown}: its latest change was made by an earlier restore, which this reverses."]
    if any(running.status == "open" and running.owns != [] for running in store.calls.under_way()):
        return [f"{shown}: a call has not ended, so its latest change may be that call's, or yours."]
    lines = [f"{shown}: no agent made its latest change. It may be your own."]
    if call := next(filter(changed_it, calls_not_undone(store, store.calls.with_changes(limit=50))), None):
        lines.append(f"For the last change by an agent instead, run: {command('--call', shortest_name(store, call))}")
    return lines


def before_latest_changes(workspace: Workspace, state: State, paths: list[str]) -> Goal:
    found = {path: _before_its_latest_change(workspace, state, path) for path in paths}
    # Where one named path lies in another, the inner one goes back by its own latest change.
    deltas = {
        delta.path: delta
        for path, (_, path_deltas) in found.items()
        for delta in path_deltas
        if nearest_covering(delta.path, found) in (path, None)
    }
    for path, (earlier, _) in found.items():
        for above in parents(path):
            now, then = (workspace.store.trees.find(tree, above) for tree in (state.tree, earlier.tree))
            if then and then.is_folder and not (now and now.is_folder):
                deltas.setdefault(above, Delta(above, now, then))
    return Goal(
        "revert",
        sorted(deltas.values(), key=lambda delta: delta.path),
        min((earlier.checkpoint for earlier, _ in found.values()), key=lambda checkpoint: checkpoint.seq),
        within=paths,
        is_of_latest_changes=True,
        subject=f"the latest change to {summarize_names([_shown(workspace, path) for path in paths], 3)}",
        unjournaled_warnings=[
            line
            for path, (earlier, path_deltas) in list(found.items())[:3]
            for line in _describe_author(workspace, earlier, path, path_deltas)
        ],
    )

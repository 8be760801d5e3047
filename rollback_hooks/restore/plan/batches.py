"""Mark a batch's items as pending again when a restore takes back their output."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from rollback_hooks.base.errors import ConfigError, RefusedError
from rollback_hooks.base.model.own_files import BATCHES
from rollback_hooks.base.strings import plural, summarize_names
from rollback_hooks.base.system.files import try_lock
from rollback_hooks.history.changes.authorship import edits_of
from rollback_hooks.restore.plan import batch_manifest
from rollback_hooks.restore.records import Plan
from rollback_hooks.workspace.scan.changes import as_change, visible_changes
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.trees import Delta, Entry


def reopen_items(root: Path, store: StoreTables, plan: Plan) -> None:
    """Add the changed manifests to the plan. They are part of the same restore, so a kill cannot separate them."""
    names = store.trees.entries(store.trees.subtree(plan.state.tree, BATCHES))
    if not names:
        return
    if reversed_restore := store.restores.at(plan.goal.reverses):
        for name in (name for name in names if not _is_running(root, name)):
            now, was, made = (
                _manifest(store, tree, name)
                for tree in (plan.state.tree, reversed_restore.before, reversed_restore.after)
            )
            if was and now == made != was:
                _add_manifest_change(plan, name, now, was)
        return
    # A batch that only sends mail must not send it again because an edit was made while it ran.
    edited = {edit.delta.path for call in plan.calls for edit in edits_of(store, call) if edit.is_named}
    taken = {delta.path for delta in visible_changes(plan.deltas) if delta.old and not delta.path.startswith(BATCHES)}
    since = store.checkpoints.after(plan.goal.since - 1, limit=-1) if plan.goal.checkpoint else store.checkpoints.all()
    trees = [*(checkpoint.tree for checkpoint in reversed(since)), plan.state.tree]
    for name in names if taken - edited else ():
        with suppress(ConfigError):
            _reopen(root, store, plan, name, list(_items_and_files(store, name, trees, taken - edited)))


def _is_running(root: Path, name: str) -> bool:
    """Return whether the batch is running. Its runner holds a lock on its folder."""
    with suppress(OSError):
        descriptor = os.open(root / BATCHES / name, os.O_RDONLY)
        try:
            return not try_lock(descriptor, shared=True)
        finally:
            os.close(descriptor)
    return False


def _manifest(store: StoreTables, tree: bytes, name: str) -> Entry | None:
    return store.trees.find(tree, f"{BATCHES}/{name}/manifest.md")


def _read_manifest(store: StoreTables, name: str, entry: Entry) -> tuple[batch_manifest.Job, list[batch_manifest.Row]]:
    return batch_manifest.parse(name, store.objects.read(entry.digest).decode("utf-8-sig", "replace"))


def _items_and_files(
    store: StoreTables, name: str, trees: list[bytes], paths: set[str]
) -> Iterator[tuple[list[int], list[str]]]:
    """Yield the items that ran between each two checkpoints, with those of `paths` that changed meanwhile.

    Any of these items may have written any of these files.
    """
    parsed: dict[Entry | None, list[batch_manifest.Row]] = {None: []}
    for earlier, later in pairwise(trees):
        old, new = (_manifest(store, tree, name) for tree in (earlier, later))
        for entry in filter(None, {old, new} - parsed.keys()):
            parsed[entry] = _read_manifest(store, name, entry)[1]
        done = {row.number for row in parsed[old] if row.status == "done"}
        ran = [row.number for row in parsed[new] if row.status in ("running", "done") and row.number not in done]
        if ran and (files := [delta.path for delta in store.trees.diff(earlier, later) if delta.path in paths]):
            yield ran, files


def _reopen(root: Path, store: StoreTables, plan: Plan, name: str, found: list[tuple[list[int], list[str]]]) -> None:
    if not found or (old := _manifest(store, plan.state.tree, name)) is None:
        return
    numbers = {number for ran, _ in found for number in ran}
    files = summarize_names(sorted({path for _, paths in found for path in paths}), 3)
    if _is_running(root, name):
        raise RefusedError(
            f"Nothing was changed: the batch {name} is running, and may have written {files}. Run `rollback-hooks "
            f"batch stop {name}` first, and `batch resume {name}` afterwards."
        )
    job, rows = _read_manifest(store, name, old)
    reopened = {row.number for row in rows if row.number in numbers and row.status == "done"}
    if not reopened:
        return
    rows = [replace(row, status="pending", exit_code=None) if row.number in reopened else row for row in rows]
    content = batch_manifest.render(name, job, rows).encode()
    _add_manifest_change(plan, name, old, Entry(old.mode, len(content), store.objects.put(content)))
    plan.warnings.append(
        f"{files} changed under the batch {name}, which makes {plural(len(reopened), 'item')} pending again. "
        f"`rollback-hooks batch resume {name}` runs them a second time. If that is not their output, do not resume."
    )


def _add_manifest_change(plan: Plan, name: str, old: Entry | None, new: Entry) -> None:
    delta = Delta(f"{BATCHES}/{name}/manifest.md", old, new)
    plan.deltas = sorted([*plan.deltas, delta], key=lambda delta: delta.path)
    plan.changes = sorted([*plan.changes, as_change(delta)], key=lambda change: change.path)

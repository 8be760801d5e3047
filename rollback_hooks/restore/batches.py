"""An item of a batch whose output a restore takes back is no longer done."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from rollback_hooks import batch_manifest
from rollback_hooks.base.errors import ConfigError
from rollback_hooks.base.own_files import BATCHES
from rollback_hooks.base.strings import plural
from rollback_hooks.restore.plan import Plan
from rollback_hooks.sessions.authorship import edits_of
from rollback_hooks.snapshot.changes import as_change, visible_changes
from rollback_hooks.store import OpenStore
from rollback_hooks.store.trees import Delta, Entry


def reopen_items(store: OpenStore, plan: Plan) -> None:
    """The manifest changes with the same restore, so no kill can come between the two."""
    names = store.trees.entries(store.trees.subtree(plan.state.tree, BATCHES))
    if not names or plan.goal.reverses:
        return
    # A batch that only sends mail must not send it again because an edit was made while it ran.
    edited = {edit.delta.path for call in plan.calls for edit in edits_of(store, call) if edit.is_named}
    taken = {each.path for each in visible_changes(plan.deltas) if each.old and not each.path.startswith(BATCHES)}
    since = store.checkpoints.after(plan.goal.since - 1, limit=-1) if plan.goal.checkpoint else store.checkpoints.all()
    trees = [*(each.tree for each in reversed(since)), plan.state.tree]
    for name in names if taken - edited else ():
        with suppress(ConfigError):
            _reopen(store, plan, name, set(_items_that_wrote(store, name, trees, taken - edited)))


def _manifest(store: OpenStore, tree: bytes, name: str) -> Entry | None:
    return store.trees.find(tree, f"{BATCHES}/{name}/manifest.md")


def _read(store: OpenStore, name: str, entry: Entry) -> tuple[batch_manifest.Job, list[batch_manifest.Row]]:
    return batch_manifest.parse(name, store.objects.read(entry.digest).decode("utf-8-sig", "replace"))


def _items_that_wrote(store: OpenStore, name: str, trees: list[bytes], paths: set[str]) -> Iterator[int]:
    """Any item that ran between two checkpoints may have written whatever changed between them."""
    parsed: dict[Entry | None, list[batch_manifest.Row]] = {None: []}
    for earlier, later in pairwise(trees):
        old, new = (_manifest(store, tree, name) for tree in (earlier, later))
        for entry in filter(None, {old, new} - parsed.keys()):
            parsed[entry] = _read(store, name, entry)[1]
        done = {row.number for row in parsed[old] if row.status == "done"}
        ran = [row.number for row in parsed[new] if row.status in ("running", "done") and row.number not in done]
        if ran and any(delta.path in paths for delta in store.trees.diff(earlier, later)):
            yield from ran


def _reopen(store: OpenStore, plan: Plan, name: str, numbers: set[int]) -> None:
    if not numbers or (old := _manifest(store, plan.state.tree, name)) is None:
        return
    job, rows = _read(store, name, old)
    reopened = {row.number for row in rows if row.number in numbers and row.status == "done"}
    if not reopened:
        return
    rows = [replace(row, status="pending", exit_code=None) if row.number in reopened else row for row in rows]
    content = batch_manifest.render(name, job, rows).encode()
    with store.transaction():
        delta = Delta(f"{BATCHES}/{name}/manifest.md", old, Entry(old.mode, len(content), store.objects.put(content)))
    plan.deltas = sorted([*plan.deltas, delta], key=lambda each: each.path)
    plan.changes = sorted([*plan.changes, as_change(delta)], key=lambda each: each.path)
    plan.warnings.append(
        f"This takes back output of the batch {name}, which makes {plural(len(reopened), 'item')} pending again. "
        f"`rollback-hooks batch resume {name}` runs them."
    )

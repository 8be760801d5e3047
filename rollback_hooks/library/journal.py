"""Carry a restore from the journal to its end. A new restore and an interrupted one take the same way."""

from typing import Any

from rollback_hooks.base.errors import RollbackError, describe
from rollback_hooks.base.paths import covering
from rollback_hooks.base.serialize import to_json
from rollback_hooks.base.strings import some
from rollback_hooks.library.results import RestoreResult
from rollback_hooks.library.workspace import Workspace
from rollback_hooks.restore.advice import revert_command
from rollback_hooks.restore.apply import apply, sweep
from rollback_hooks.restore.git_apply import apply_git
from rollback_hooks.restore.in_use import find_in_use
from rollback_hooks.restore.records import Explanation, GitChange
from rollback_hooks.snapshot.changes import Change, notes_of
from rollback_hooks.snapshot.notes import Skipped
from rollback_hooks.store import OpenStore
from rollback_hooks.store.restores import Place, Restore
from rollback_hooks.store.trees import EMPTY, Delta

UNRECORDED = "unrecorded"
_PASSING = ("in-use", "unwritable", "changed")


def finish(workspace: Workspace, entry: Restore, *, resumed: bool = False) -> RestoreResult:
    store = workspace.store
    if entry.stage == "writing":
        _write(workspace, store.restores.select("seq = ?", entry.seq)[0], resumed)
    result = result_of(store, store.restores.select("seq = ?", entry.seq)[0])
    workspace.announce("after_rollback", result=result)
    # No rollback without a record: if not even the store would take the entry, the next command tries again.
    if not any(each.reason == UNRECORDED for each in result.skipped):
        with store.transaction():
            store.restores.update(entry.seq, stage="done")
    return result


def finish_interrupted(workspace: Workspace, *, or_fail: bool = False) -> None:
    store = workspace.store
    if not store.database.writable or store.restores.unfinished() is None:
        return
    # Whoever is restoring holds the lock, so what is still unfinished once we have it was interrupted.
    with store.lock():
        if (entry := store.restores.unfinished()) is None:
            return
        subject = f"interrupted restore to {entry.details['target']}"
        try:
            for old, new in ((entry.before, entry.after), (entry.git_before or EMPTY, entry.git_after or EMPTY)):
                sweep(workspace.root, store.trees.diff(old, new))
            result = finish(workspace, entry, resumed=True)
        except (OSError, RollbackError) as error:
            message = f"The {subject} cannot be finished yet: {describe(error)}."
            if or_fail:
                raise RollbackError(message) from error
            workspace.warnings.append(message)
        else:
            left = f" Left alone: {some([each.path for each in result.skipped])}." if result.skipped else ""
            workspace.warnings.append(f"Finished the {subject}.{left}")
            workspace.warnings += [each.detail for each in result.skipped if each.reason == "in-use"]


def _taken_into_use(workspace: Workspace, entry: Restore, deltas: list[Delta]) -> list[Skipped]:
    """A program may have been started since the plan was made."""
    root, store = workspace.root, workspace.store
    notes = notes_of(store, store.checkpoints.get(entry.safety))
    target = store.checkpoints.find(entry.details["checkpoint"] or "") or entry.details["target"]
    found = find_in_use(root, store, entry.before, notes, deltas, entry.details.get("named", []))
    return [each.as_skipped(revert_command(root, store, target, each.path)) for each in found if each.cause]


def _write(workspace: Workspace, entry: Restore, resumed: bool) -> None:
    store = workspace.store
    deltas = store.trees.diff(entry.before, entry.after)
    failed = _taken_into_use(workspace, entry, deltas) if resumed else []
    in_use = {each.path for each in failed}
    missed = {delta.path for delta in deltas if covering(delta.path, in_use)}
    free = [delta for delta in deltas if delta.path not in missed]
    failed += apply(workspace.root, store, entry.before, free, workspace.progress)
    if entry.git_before and entry.git_after:
        changes = [GitChange(**each) for each in entry.details["git"]]
        failed += apply_git(workspace.root, store, entry.git_before, entry.git_after, changes)
    missed |= {each.path for each in failed}
    details: dict[str, Any] = entry.details | {
        "changes": [change for change in entry.details["changes"] if change["path"] not in missed],
        "skipped": entry.details["skipped"] + failed,
    }
    # Whoever tries again must get the same goal, not the one beyond it.
    reasons = {each.reason for each in failed} | {each["reason"] for each in entry.details["skipped"]}
    again = not reasons.isdisjoint(_PASSING)
    details["whole_calls"] &= not again
    # What is in use comes with a command of its own. A server's open log must not stop `undo` from going further.
    place = entry.place_after if reasons.isdisjoint(("unwritable", "changed")) else None
    with store.transaction():
        after = store.trees.edit(entry.after, {delta.path: delta.old for delta in deltas if delta.path in missed})
        store.restores.update(entry.seq, stage="written", after=after, place_after=place, details=to_json(details))
        if details["reverses"] and not again:
            store.restores.update(details["reverses"], redone=True)
        store.restores.move_to(Place(place or entry.place_before, after))
        summary = {
            "kind": entry.kind,
            "safety_checkpoint": store.checkpoints.get(entry.safety).id,
            "changed": len(details["changes"]),
            "skipped": len(details["skipped"]),
        }
        store.operations.append("checkpoint.restored", details["checkpoint"], summary, op_id=entry.op_id)


def result_of(store: OpenStore, entry: Restore) -> RestoreResult:
    details = entry.details
    safety = store.checkpoints.at(entry.safety)
    return RestoreResult(
        entry.kind,
        details["target"],
        safety.id if safety else None,
        entry.op_id,
        changed=[change["path"] for change in details["changes"]],
        changes=[Change(**change) for change in details["changes"]],
        kept=details["kept"],
        skipped=[Skipped(**each) for each in details["skipped"]],
        conflicts=[],
        warnings=details["warnings"],
        calls=[call.to_public() for call in store.calls.among(details["calls"])],
        subject=details["subject"],
        git=[GitChange(**each) for each in details["git"]],
        explanation=details["explanation"] and Explanation(**details["explanation"]),
    )

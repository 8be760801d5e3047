"""Decide what history to keep: pin, delete, prune and purge."""

import os
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta

from rollback_hooks.base.errors import RefusedError, UsageError
from rollback_hooks.base.model.own_files import LOG_FILES
from rollback_hooks.base.strings import parse_duration, summarize_names
from rollback_hooks.base.system.files import read_if_present
from rollback_hooks.restore.recovery import resume_under_the_lock
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.checkpoints import CheckpointRow
from rollback_hooks.workspace.upkeep import prune, retention
from rollback_hooks.workspace.upkeep.purge import Purge, Purged
from rollback_hooks.workspace.workspace import Workspace


def set_pin(store: StoreTables, name: str, pin: str | None) -> CheckpointRow:
    """Set a checkpoint's pin, and return the checkpoint. A pin without a name is "", and None unpins."""
    with store.transaction():
        checkpoint = store.checkpoints.resolve(name)
        rival = store.checkpoints.with_pin(pin) if pin else None
        if pin == "latest" or (rival and rival.seq != checkpoint.seq):
            taken_by = rival.id if rival else "the newest"
            raise RefusedError(f"{pin!r} already stands for {taken_by}. Choose another name.")
        # Pinning again without a name keeps the name that the pin has.
        store.checkpoints.set_pin(checkpoint.seq, (checkpoint.pin or "") if pin == "" else pin)
        store.operations.append(f"checkpoint.{'unpinned' if pin is None else 'pinned'}", checkpoint.id, {"name": pin})
        return store.checkpoints.get(checkpoint.seq)


def delete(workspace: Workspace, name: str) -> CheckpointRow:
    store = workspace.store
    with store.lock():
        resume_under_the_lock(workspace, or_fail=True)
        with store.transaction():
            checkpoint = store.checkpoints.resolve(name)
            if checkpoint.pin is not None:
                raise RefusedError(f"{checkpoint.id} is pinned. Unpin it first.")
            prune.remove(store, [checkpoint])
    return checkpoint


def choose(workspace: Workspace, keep_last: int | None, older_than: str | timedelta | None) -> list[CheckpointRow]:
    """Return the checkpoints to prune. Without either limit, the retention settings decide."""
    if keep_last is None and older_than is None:
        return retention.expired(workspace.store, workspace.limits)
    if keep_last is not None and keep_last < 0:
        raise UsageError("The number of checkpoints to keep cannot be negative.")
    age = parse_duration(older_than) if isinstance(older_than, str) else older_than
    return prune.by_count_and_age(workspace.store, keep_last, age.total_seconds() if age else None)


def purge(workspace: Workspace, paths: list[str], dry_run: bool, confirm: Callable[[Purged], bool] | None) -> Purged:
    if not paths or "" in paths:
        raise UsageError("Name the files to purge. To give up the whole history, use `workspaces remove`.")
    store = workspace.store
    with store.database.snapshot():
        planned = _as_shown(workspace, Purge(workspace.root, store, paths).summary)
    if dry_run:
        return planned
    if (planned.paths or planned.git_history) and confirm and not confirm(planned):
        raise RefusedError("Nothing was changed.")
    with store.lock():
        resume_under_the_lock(workspace, or_fail=True)
        (job := Purge(workspace.root, store, paths)).carry_out()
    purged = [path for path in job.summary.paths if path in paths or path not in LOG_FILES]
    if not workspace.is_loose and (left := [path for path in purged if (workspace.root / path).exists()]):
        workspace.warnings.append(
            f"Still in the workspace, so the next checkpoint saves it again: {summarize_names(left)}. "
            "Delete it, or list it under [capture] exclude."
        )
    for path in sorted(LOG_FILES):
        if job.masker.finds_a_value_in(os.fsdecode(read_if_present(workspace.root / path) or b"")):
            workspace.warnings.append(f"{path} quotes a secret from it. Edit that out, or it is saved again.")
    if job.summary.git_history:
        workspace.warnings.append(
            "It was in git too. Remove it there, or the next checkpoint keeps git's objects again."
        )
    return _as_shown(workspace, job.summary)


def _as_shown(workspace: Workspace, purged: Purged) -> Purged:
    return replace(purged, paths=[f"/{path}" for path in purged.paths]) if workspace.is_loose else purged

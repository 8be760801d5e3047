"""A checkpoint that someone asks for, and `checkpoint --commit`."""

from dataclasses import replace

from rollback_hooks.base.errors import GitError, RollbackError, describe
from rollback_hooks.base.strings import summarize_names
from rollback_hooks.workspace.commit import can_commit, commit_everything, timestamp
from rollback_hooks.workspace.log.entry import one_line
from rollback_hooks.workspace.scan.changes import work_changes
from rollback_hooks.workspace.scan.loose import Scope
from rollback_hooks.workspace.scan.record import CheckpointResult, Recorded
from rollback_hooks.workspace.store.checkpoints import Cause
from rollback_hooks.workspace.workspace import Workspace


def take_checkpoint(workspace: Workspace, cause: Cause, *, commit: bool) -> CheckpointResult:
    store, config = workspace.store, _save_config(workspace, cause) if cause.source == "manual" else None
    # One id or hash must not stand for two configs.
    if config and _has_changed(workspace, config):
        cause = replace(cause, dedupe=False)
    result = checkpoint_and_commit(workspace, cause) if commit else workspace.checkpoint(cause).to_public()
    if config is None:
        return result
    with store.transaction():
        store.checkpoints.set_config_checkpoint(store.checkpoints.resolve(result.id).seq, config.checkpoint.id)
    return replace(result, skipped=result.skipped + [replace(each, path=f"/{each.path}") for each in config.skipped])


def _save_config(workspace: Workspace, cause: Cause) -> Recorded | None:
    """Return a checkpoint of the agents' config files outside the workspace, or None if none was saved."""
    root = workspace.root
    files = {
        file: host
        for host in workspace.plugins.hosts().values()
        for file in host._config_files_to_save(root)
        if not file.is_relative_to(root)
    }
    if not files:
        return None
    try:
        loose = workspace.pool.loose()
        return loose.checkpoint(Cause("manual", subject=cause.label or "config"), Scope(list(map(loose.path, files))))
    except (OSError, RollbackError) as error:
        for name in dict.fromkeys(host._config_name for host in files.values()):
            workspace.warnings.append(f"{name} is not saved, and a rollback will leave it: {describe(error)}")
        return None


def _has_changed(workspace: Workspace, config: Recorded) -> bool:
    last_id = workspace.store.checkpoints.last_config_checkpoint()
    last = workspace.pool.loose().store.checkpoints.with_id(last_id)
    return last is not None and last.tree != config.checkpoint.tree


def checkpoint_and_commit(workspace: Workspace, cause: Cause) -> CheckpointResult:
    """Save, since a git hook may rewrite files; commit; and save again, with the commit as HEAD."""
    if not can_commit(workspace):
        return workspace.checkpoint(cause).to_public()
    store = workspace.store
    with workspace.recording():
        before = workspace.record(workspace.scan(exact_git=True), Cause("manual", subject="before commit"))
    message = f"checkpoint: {one_line(cause.label or 'manual')} ({timestamp()})"
    try:
        commit, left_out = commit_everything(workspace, message, even_if_empty=not cause.dedupe)
    except GitError as error:
        if cause.label:
            with store.transaction():
                store.checkpoints.add_label(before.checkpoint.seq, cause.label)
        problem = f"The files are saved as {before.checkpoint.id}, but not committed: {describe(error)}"
        raise GitError(problem) from error
    with workspace.recording():
        after = workspace.checkpoint(cause)
        store.checkpoints.mark_as_committed(after.checkpoint.seq)
        changed = [
            delta.path for delta in work_changes(store.trees.diff(before.checkpoint.tree, after.checkpoint.tree))
        ]
    if changed:
        workspace.warnings.append(
            f"While git committed, a hook or another program changed {summarize_names(changed)}. "
            f"{before.checkpoint.id} has the state before."
        )
    return replace(after.to_public(), created=before.created or after.created, commit=commit, left_out=left_out)

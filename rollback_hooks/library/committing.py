"""`checkpoint --commit`."""

from dataclasses import replace

from rollback_hooks.base.errors import GitError, describe
from rollback_hooks.base.strings import summarize_names
from rollback_hooks.workspace.commit import can_commit, commit_everything, timestamp
from rollback_hooks.workspace.log.markup import one_line
from rollback_hooks.workspace.scan.changes import work_changes
from rollback_hooks.workspace.scan.record import CheckpointResult
from rollback_hooks.workspace.store.checkpoints import Cause
from rollback_hooks.workspace.workspace import Workspace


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

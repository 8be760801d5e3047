"""`--commit` after a restore: the result goes on top of HEAD, and history is never rewritten."""

from rollback_hooks.base.errors import GitError, describe
from rollback_hooks.base.model import own_files
from rollback_hooks.base.system import gitdir
from rollback_hooks.restore.results import RestoreResult
from rollback_hooks.workspace.commit import can_commit, commit_everything, timestamp
from rollback_hooks.workspace.log.entry import one_line
from rollback_hooks.workspace.scan.notes import Skipped
from rollback_hooks.workspace.workspace import Workspace


def commit_restore(workspace: Workspace, result: RestoreResult) -> None:
    """Files that were untracked, and were not restored, stay untracked."""
    if not can_commit(workspace):
        return
    head = gitdir.head(workspace.root).commit or "nothing"
    what = f" — {one_line(result.explanation.what)}" if result.explanation else ""
    message = f"rollback: reverted to {result.target} from {head[:7]} ({timestamp()}){what}"
    try:
        result.commit, result.left_out = commit_everything(workspace, message, {*result.changed, *own_files.LOG_FILES})
    except GitError as error:
        result.skipped.append(Skipped(".git", "not-committed", describe(error)))

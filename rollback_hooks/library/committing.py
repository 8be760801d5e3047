"""`--commit`: record a checkpoint or a restore in the user's git as well."""

import os
import time
from collections.abc import Container
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rollback_hooks.base import git, gitdir, own_files, secrets
from rollback_hooks.base.errors import GitError, describe
from rollback_hooks.base.own_descriptors import read_start
from rollback_hooks.library.results import RestoreResult
from rollback_hooks.library.workspace import Workspace
from rollback_hooks.regressions.markup import one_line
from rollback_hooks.snapshot.notes import Skipped
from rollback_hooks.snapshot.record import CheckpointResult
from rollback_hooks.store.checkpoints import Cause

_SEARCHED_BYTES = 1 << 20
_HALF_DONE = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")


def checkpoint_and_commit(workspace: Workspace, cause: Cause) -> CheckpointResult:
    """The commit comes first, so that the checkpoint has it as its HEAD."""
    if not _has_git(workspace):
        return workspace.checkpoint(cause)
    try:
        commit, left_out = _commit(workspace.root, f"checkpoint: {one_line(cause.label or 'manual')} ({_now()})")
    except GitError as error:
        saved = workspace.checkpoint(cause)
        raise GitError(f"The files are saved as {saved.id}, but not committed: {describe(error)}") from error
    with workspace.storage.database.transaction():
        result = workspace.checkpoint(cause)
        workspace.storage.checkpoints.update(result.checkpoint.seq, committed=True)
    return replace(result, commit=commit, left_out=left_out)


def commit_restore(workspace: Workspace, result: RestoreResult) -> None:
    """Going forward: history is never rewritten. Files that were untracked, and were not restored, stay so."""
    if result.dry_run or not _has_git(workspace):
        return
    root, name = workspace.root, result.target
    what = f" — {one_line(result.explanation.what)}" if result.explanation else ""
    message = f"rollback: reverted to {name} from {(gitdir.head(root).commit or 'nothing')[:7]} ({_now()}){what}"
    try:
        result.commit, result.left_out = _commit(root, message, {*result.changed, *own_files.LOG_FILES})
    except GitError as error:
        result.skipped.append(Skipped(".git", "not-committed", describe(error)))


def _has_git(workspace: Workspace) -> bool:
    found = gitdir.find(workspace.root) is not None
    if not found:
        workspace.warnings.append("This is not a git repository, so nothing was committed.")
    return found


def _now() -> str:
    return time.strftime("%Y-%m-%d-%H%M")


def _commit(root: Path, message: str, wanted: Container[str] | None = None) -> tuple[str | None, list[Skipped]]:
    """Returns HEAD's short hash. Of the untracked files, only those `wanted` are added; by default, all."""
    git_folder = gitdir.find(root)
    if any(os.path.exists(f"{git_folder}/{name}") for name in _HALF_DONE) or git.run(root, "ls-files", "--unmerged"):
        raise GitError("a merge or rebase is under way. Finish or abort it, then commit.")
    untracked = git.names(root, "ls-files", "--others", "--exclude-standard")
    new = [path for path in untracked if wanted is None or path in wanted]
    staged = git.names(root, "diff", "--cached", "--name-only", "--diff-filter=A")
    left_out = {path: skipped for path in new + staged if (skipped := _objection(root, path))}
    git.run(root, "add", "--update")
    removed = git.listing(path for path in staged if path in left_out)
    git.run(root, "update-index", "--force-remove", "-z", "--stdin", given=removed)
    git.run(root, "update-index", "--add", "--remove", "-z", "--stdin", given=git.listing(set(new) - set(left_out)))
    if not git.succeeds(root, "diff", "--cached", "--quiet"):
        git.commit(root, message)
    short = git.run(root, "rev-parse", "--short", "HEAD") if gitdir.head(root).commit else None
    return short, [left_out[path] for path in sorted(left_out)]


def _objection(root: Path, path: str) -> Skipped | None:
    if path.endswith("/"):
        return Skipped(path, "repository", "a repository of its own")
    secret = secrets.is_named_like_a_secret(path)
    if not secret and not os.path.islink(root / path):
        with suppress(OSError):
            secret = secrets.holds_a_secret(read_start(root / path, _SEARCHED_BYTES))
    return Skipped(path, "secret", "looks like a secret; ignore it, or commit it yourself") if secret else None

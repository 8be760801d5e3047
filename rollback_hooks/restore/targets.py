"""What a name stands for in a restore: a checkpoint, or else a git commit."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from rollback_hooks.base import git, gitdir
from rollback_hooks.base.errors import GitError, NotFoundError, UsageError
from rollback_hooks.restore import commits, goals
from rollback_hooks.restore.plan import GoalFinder
from rollback_hooks.store.checkpoints import CheckpointRow
from rollback_hooks.workspace import Workspace


def find_target(workspace: Workspace, name: str, paths: list[str]) -> tuple[str, GoalFinder]:
    """The target's name for the log, and the way there."""
    target = workspace.store.checkpoints.find(name) if workspace.has_store else None
    if target:
        return _checkpoint(workspace, target, paths, target.id)
    commit = None
    with suppress(GitError):
        commit = git.find_commit(workspace.root, name) if gitdir.find(workspace.root) else None
    if commit is None:
        raise NotFoundError(f"No checkpoint is named {name!r}, nor a commit. `rollback-hooks list` shows them all.")
    if target := workspace.store.checkpoints.committed_as(commit):
        return _checkpoint(workspace, target, paths, commit[:7])
    if paths:
        raise UsageError(f"No checkpoint was taken with {commit[:7]}. For single paths, use `git restore --source`.")
    return commit[:7], partial(commits.to_commit, workspace, commit=commit)


def _checkpoint(workspace: Workspace, target: CheckpointRow, paths: list[str], name: str) -> tuple[str, GoalFinder]:
    return name, lambda state: replace(goals.to_checkpoint(workspace.store, state, target, paths), name=name)

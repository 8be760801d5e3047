"""What a name stands for in a restore: a checkpoint, or else a git commit."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from rollback_hooks.base import git, gitdir, openclaw_config
from rollback_hooks.base.errors import GitError, NotFoundError, UsageError
from rollback_hooks.base.locations import LOOSE, Root
from rollback_hooks.restore import commits, goals
from rollback_hooks.restore.plan import Goal, Part
from rollback_hooks.snapshot.changes import notes_of
from rollback_hooks.snapshot.notes import Skipped
from rollback_hooks.snapshot.scanner import State
from rollback_hooks.store.checkpoints import CheckpointRow
from rollback_hooks.workspace import Workspace


def find_target(workspace: Workspace, name: str, paths: list[str]) -> tuple[str, list[Part]]:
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
    return commit[:7], [Part(workspace, partial(commits.to_commit, workspace, commit=commit))]


def _checkpoint(workspace: Workspace, target: CheckpointRow, paths: list[str], name: str) -> tuple[str, list[Part]]:
    has_config = target.config_checkpoint is not None and (not paths or "" in paths)
    of_config = _part_for_config(workspace, target) if has_config else []
    pruned = Skipped(str(openclaw_config.main_file()), "pruned", "left alone, as its copy of then has been pruned")

    def find_goal(state: State) -> Goal:
        goal = goals.to_checkpoint(workspace.store, state, target, paths)
        return replace(goal, name=name, skipped=[pruned] if has_config and not of_config else [])

    return name, [Part(workspace, find_goal), *of_config]


def _part_for_config(workspace: Workspace, target: CheckpointRow) -> list[Part]:
    loose = workspace.other(Root.at(LOOSE))
    saved = loose.store.checkpoints.with_id(target.config_checkpoint) if loose.has_store else None
    if saved is None:
        return []
    files = notes_of(loose.store, saved).scope
    loose.look_only_at(files)
    return [Part(loose, lambda state: goals.to_checkpoint(loose.store, state, saved, files), git=False)]

"""What a name stands for in a restore: a checkpoint, or else a git commit."""

from contextlib import suppress
from dataclasses import replace

from rollback_hooks.base.errors import AmbiguousIdError, GitError, NotFoundError, UsageError
from rollback_hooks.base.system import git, gitdir
from rollback_hooks.restore.goals import to_checkpoint, to_commit
from rollback_hooks.restore.goals.agent_config import part_for_config, warn_that_the_config_stays
from rollback_hooks.restore.goals.suggestions import refuse_if_too_late, warn_if_too_late
from rollback_hooks.restore.records import Goal, Part
from rollback_hooks.workspace.scan.notes import Skipped
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store.checkpoints import CheckpointRow
from rollback_hooks.workspace.workspace import Workspace


def find_target(workspace: Workspace, name: str, paths: list[str]) -> tuple[str, list[Part]]:
    """Return the target's name for the log, and the parts that restore it."""
    target = workspace.store.checkpoints.find(name, by_suffix=False) if workspace.has_store else None
    if target:
        return _parts_for_checkpoint(workspace, target, paths, target.id)
    commit = None
    with suppress(GitError):
        commit = git.find_commit(workspace.root, name) if gitdir.find(workspace.root) else None
    checkpoints = workspace.store.checkpoints if workspace.has_store else None
    if checkpoints and (target := checkpoints.find(name) or checkpoints.find_by_turn(name)):
        if commit:
            raise AmbiguousIdError(f"{name!r} fits both {target.id} and the commit {commit[:12]}. Give one of these.")
        return _parts_for_checkpoint(workspace, target, paths, target.id)
    if commit is None:
        raise NotFoundError(f"No checkpoint is named {name!r}, nor a commit. `rollback-hooks list` shows them all.")
    if target := workspace.store.checkpoints.committed_as(commit):
        return _parts_for_checkpoint(workspace, target, paths, commit[:7])
    if paths:
        raise UsageError(f"No checkpoint was taken with {commit[:7]}. For single paths, use `git restore --source`.")

    def find_goal(state: State) -> Goal:
        return replace(to_commit.to_commit(workspace, state, commit), warnings=warn_that_the_config_stays(workspace))

    return commit[:7], [Part(workspace, find_goal)]


def _parts_for_checkpoint(
    workspace: Workspace, target: CheckpointRow, paths: list[str], name: str
) -> tuple[str, list[Part]]:
    has_config = target.config_checkpoint is not None and (not paths or "" in paths)
    config_parts = part_for_config(workspace, target) if has_config else []
    pruned = _pruned_configs(workspace) if has_config and not config_parts else []

    def find_goal(state: State) -> Goal:
        refuse_if_too_late(workspace, state, target, paths)
        goal = to_checkpoint.to_checkpoint(workspace, state, target, paths)
        warnings = [] if has_config or paths else warn_that_the_config_stays(workspace)
        warnings += warn_if_too_late(workspace, target, goal)
        return replace(goal, name=name, skipped=pruned, warnings=warnings)

    return name, [Part(workspace, find_goal), *config_parts]


def _pruned_configs(workspace: Workspace) -> list[Skipped]:
    files = filter(None, (host._main_config_file() for host in workspace.plugins.hosts().values()))
    return [Skipped(str(file), "pruned", "left alone, as its copy of then has been pruned") for file in files]

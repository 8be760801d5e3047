"""The plan that reverses what some calls did to git, where nobody has changed it since."""

from pathlib import Path

from rollback_hooks.base.system import gitdir
from rollback_hooks.history.changes.git_work import GitWork
from rollback_hooks.history.git.changes import STASH, GitChange
from rollback_hooks.history.git.repository_work import RepositoryWork
from rollback_hooks.history.git.stored_repository import GitFolder, refuse_if_index_is_locked, scratch_repository
from rollback_hooks.restore.git.checkpoint import add_repositories
from rollback_hooks.restore.git.plan import GitPlan, GitPlanBuilder
from rollback_hooks.restore.git.refs import with_rescues
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store import StoreTables, git_objects
from rollback_hooks.workspace.store.trees import Entry


def plan_git_undo(root: Path, store: StoreTables, state: State, work: GitWork) -> GitPlan:
    for repository in work.repositories.values():
        refuse_if_index_is_locked(root, repository.name)
    builder = GitPlanBuilder(store, state.git)
    plan = builder.plan
    for reversal in work.reversals:
        if reversal.ref_changes:
            moves = [change for change in reversal.ref_changes if change.name != STASH]
            changes = with_rescues(GitFolder(reversal.work.path), moves, reversal.present_refs)
            changes += [change for change in reversal.ref_changes if change.name == STASH]
            builder.files |= _objects_to_restore(store, builder.now, reversal.work, changes)
            plan.changes += changes
        builder.files |= reversal.files
        plan.changes += reversal.file_changes()
        plan.skipped += reversal.skipped
    for folder, seq in work.removed.items():
        # Each deleted repository comes back from a checkpoint of its own, so it needs a builder of its own.
        target = store.checkpoints.get(int(seq))
        folder_builder = GitPlanBuilder(store, state.git, target.git)
        add_repositories(folder_builder, root, state, target, [folder])
        restored = folder_builder.build()
        builder.files |= {path: new for path, _, new in store.trees.diff(restored.before, restored.after)}
        plan.changes += [change for change in restored.changes if change not in plan.changes]
        plan.skipped += restored.skipped
    return builder.build()


def _objects_to_restore(
    store: StoreTables, now: bytes, work: RepositoryWork, changes: list[GitChange]
) -> dict[str, Entry]:
    """Return the deleted object files to restore.

    If the refs need an object that the store lacks, it is returned too, so that the preflight refuses the plan.
    """
    gone = {path: entry for path, entry in work.objects.items() if not store.trees.find(now, path)}
    kept = {path: entry for path, entry in gone.items() if store.git_objects.has(git_objects.name_in(path))}
    commits = [change.new for change in changes if change.new and not change.new.startswith("refs/")]
    if kept == gone or not commits:
        return kept
    with scratch_repository(
        store, store.trees.subtree(now, work.stored), Path(gitdir.common(str(work.path)))
    ) as present:
        return kept if present.succeeds("rev-list", "--objects", "--quiet", *commits) else gone

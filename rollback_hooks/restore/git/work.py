"""The plan that reverses what some calls did to git, where nobody has changed it since."""

from pathlib import Path

from rollback_hooks.base.system import gitdir
from rollback_hooks.base.system.paths import parents
from rollback_hooks.history.changes.git_work import GitWork
from rollback_hooks.history.git.changes import STASH, GitChange
from rollback_hooks.history.git.repository_work import RepositoryWork
from rollback_hooks.history.git.stored_repository import GitFolder, refuse_if_index_is_locked, scratch_repository
from rollback_hooks.restore.git.plan import GitPlan, plan_git
from rollback_hooks.restore.git.refs import with_rescues
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store import StoreTables, git_objects
from rollback_hooks.workspace.store.trees import EMPTY, Entry


def plan_git_undo(root: Path, store: StoreTables, state: State, work: GitWork) -> GitPlan:
    for repository in work.repositories.values():
        refuse_if_index_is_locked(root, repository.name)
    trees, now = store.trees, state.git or EMPTY
    plan, wanted = GitPlan(now), dict[str, Entry | None]()
    for reversal in work.reversals:
        if reversal.ref_changes:
            moves = [change for change in reversal.ref_changes if change.name != STASH]
            changes = with_rescues(GitFolder(reversal.work.path), moves, reversal.present_refs)
            changes += [change for change in reversal.ref_changes if change.name == STASH]
            wanted |= _objects_to_restore(store, now, reversal.work, changes)
            plan.changes += changes
        wanted |= reversal.files
        plan.changes += reversal.file_changes()
        plan.skipped += reversal.skipped
    made = Entry(0o40755, 0, EMPTY)
    above = {folder: made for path in wanted if wanted[path] for folder in parents(path) if not trees.find(now, folder)}
    plan.after = trees.edit(now, above | wanted)
    for folder, seq in work.removed.items():
        back = plan_git(root, store, state, store.checkpoints.get(int(seq)), [folder], None)
        plan.after = trees.edit(plan.after, {path: new for path, _, new in trees.diff(back.before, back.after)})
        plan.changes += [change for change in back.changes if change not in plan.changes]
        plan.skipped += back.skipped
    return plan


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

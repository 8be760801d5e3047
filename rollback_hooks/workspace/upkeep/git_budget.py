"""Each `git gc` leaves its old packs to us alone. Past the budget, the oldest checkpoints keep only their files."""

from functools import cache as memoized

from rollback_hooks.base.errors import GitError
from rollback_hooks.base.system import git
from rollback_hooks.workspace.scan.changes import notes_of
from rollback_hooks.workspace.store import StoreTables, git_objects, owner_of
from rollback_hooks.workspace.store.checkpoints import CheckpointRow
from rollback_hooks.workspace.upkeep.prune import protected_checkpoints
from rollback_hooks.workspace.upkeep.reachable_objects import ReachableObjects


def thin_git_history(store: StoreTables, budget: int) -> bool:
    """History that git itself has lost stays, whatever it costs, until its checkpoints expire."""
    own = {
        git_objects.entry_for(name).digest: found.st_size
        for name, found in store.git_objects.files()
        if found.st_nlink == 1
    }
    root, checkpoints = owner_of(store.folder), store.checkpoints.of_all_roots()
    if sum(own.values()) <= budget or root is None or not checkpoints:
        return False

    @memoized
    def git_has(commit: str) -> bool:
        try:
            return git.find_commit(root, commit) is not None
        except GitError:
            return False

    def repositories(checkpoint: CheckpointRow) -> set[str]:
        return {path for path, each in notes_of(store, checkpoint).omitted.items() if each.reason == "git"}

    latest = {each.root: each for each in reversed(checkpoints)}
    present = {key: repositories(each) for key, each in latest.items()}
    safe = {seq for each in store.of_each_root() for seq in protected_checkpoints(each)}
    reach, thinned = ReachableObjects(store), []
    for each in sorted((each for each in checkpoints if each.git), key=lambda each: each.seq not in safe):
        budget -= sum(own.get(digest, 0) for digest in reach.add([each.git]))
        is_only_copy = budget < 0 and (
            repositories(each) - present[each.root] or (each.head and not git_has(each.head))
        )
        if budget < 0 and each.seq not in safe and not is_only_copy:
            thinned.append(each.seq)
    with store.transaction():
        store.checkpoints.drop_git_state(thinned)
    return bool(thinned)

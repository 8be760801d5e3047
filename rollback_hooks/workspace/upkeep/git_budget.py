"""Hold git's stored objects to their budget.

Each `git gc` leaves its old packs to us alone. Past the budget, the oldest checkpoints keep only their files.
"""

from functools import cache as memoized

from rollback_hooks.base.errors import GitError
from rollback_hooks.base.system import git
from rollback_hooks.workspace.scan.changes import notes_of
from rollback_hooks.workspace.store import StoreTables, git_objects, owner_of
from rollback_hooks.workspace.store.checkpoints import CheckpointRow
from rollback_hooks.workspace.upkeep.prune import protected_checkpoints
from rollback_hooks.workspace.upkeep.reachable_objects import ReachableObjects


def thin_git_history(store: StoreTables, budget: int) -> bool:
    """Drop the git state of old checkpoints, and return whether any went.

    History that git itself has lost stays, whatever it costs, until its checkpoints expire.
    """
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
        return {path for path, omission in notes_of(store, checkpoint).omitted.items() if omission.reason == "git"}

    latest = {checkpoint.root: checkpoint for checkpoint in reversed(checkpoints)}
    present = {key: repositories(checkpoint) for key, checkpoint in latest.items()}
    safe = {seq for tables in store.of_each_root() for seq in protected_checkpoints(tables)}
    reach, thinned = ReachableObjects(store), []
    for checkpoint in sorted(
        (checkpoint for checkpoint in checkpoints if checkpoint.git), key=lambda checkpoint: checkpoint.seq not in safe
    ):
        budget -= sum(own.get(digest, 0) for digest in reach.add([checkpoint.git]))
        is_only_copy = budget < 0 and (
            repositories(checkpoint) - present[checkpoint.root] or (checkpoint.head and not git_has(checkpoint.head))
        )
        if budget < 0 and checkpoint.seq not in safe and not is_only_copy:
            thinned.append(checkpoint.seq)
    with store.transaction():
        store.checkpoints.drop_git_state(thinned)
    return bool(thinned)

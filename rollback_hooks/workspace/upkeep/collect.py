"""Delete the objects that nothing needs, and give their space back."""

from dataclasses import dataclass

from rollback_hooks.base.errors import StoreError
from rollback_hooks.workspace.scan import cache
from rollback_hooks.workspace.store import StoreTables, git_objects
from rollback_hooks.workspace.upkeep.borrowed_files import copy_borrowed_files
from rollback_hooks.workspace.upkeep.reachable_objects import ReachableObjects


@dataclass(frozen=True, slots=True)
class Collected:
    objects: int
    freed_bytes: int


def collect(store: StoreTables, *, without_a_trace: bool = False) -> Collected:
    copy_borrowed_files(store)
    database, size = store.database, store.size()
    # The long walk keeps no hook waiting. Under the lock, only what was added meanwhile is left to walk.
    with database.snapshot():
        reach = ReachableObjects(store)
        reach.add_everything()
    with database.lock():
        with database.transaction():
            reach.add_everything()
            if reach.broken:
                raise StoreError(
                    "A stored folder is damaged, so nobody knows what it needs, and nothing was collected. "
                    "`rollback-hooks verify` names the checkpoints to prune."
                )
            dead = [digest for digest in store.objects.all_digests() if digest not in reach.objects]
            files = [
                name for name, _ in store.git_objects.files() if git_objects.entry_for(name).digest not in reach.objects
            ]
            if dead or files:
                store.objects.delete(dead)
                # The stat cache also remembers states that were scanned and never recorded.
                store.stat_cache.clear_worktrees_other_than([root.root for root in store.of_each_root()])
                for root in store.of_each_root():
                    folders = cache.load(root).items()
                    cache.drop(
                        root, {path for path, folder in folders if folder.withheld or folder.tree not in reach.objects}
                    )
                store.operations.append("store.collected", None, {"objects": len(dead) + len(files)})
        # The files go only now, when no cache can still count on them.
        for name in files:
            store.git_objects.discard(name)
        store.trees.forget()
    database.give_space_back(without_a_trace=without_a_trace)
    return Collected(len(dead) + len(files), max(size - store.size(), 0))

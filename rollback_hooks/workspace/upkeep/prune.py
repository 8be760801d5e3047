"""Choose checkpoints to give up, and take them out of history. Their content stays until it is collected."""

import time
from collections.abc import Iterable
from itertools import islice, pairwise

from rollback_hooks.base.system import locations
from rollback_hooks.workspace.scan import cache
from rollback_hooks.workspace.scan.lineage import lineage
from rollback_hooks.workspace.scan.record import STOPS
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.checkpoints import CheckpointRow
from rollback_hooks.workspace.upkeep.reachable_objects import ReachableObjects

_DAY = 86400 * 10**9


def protected_checkpoints(store: StoreTables) -> set[int]:
    """Return the checkpoints that no pruning takes. A call that has been open for a day protects none any more."""
    return store.deletion.protected_checkpoints(calls_started_after=time.time_ns() - _DAY)


def by_count_and_age(store: StoreTables, keep_last: int | None, older_than: float | None) -> list[CheckpointRow]:
    """Return the unprotected checkpoints that are both beyond the last `keep_last` and older than `older_than`."""
    safe, limit = protected_checkpoints(store), time.time() - (older_than or 0)
    older = store.checkpoints.all()[keep_last or 0 :]
    return [checkpoint for checkpoint in older if checkpoint.seq not in safe and checkpoint.at / 1e9 <= limit]


def kept_by_retention(store: StoreTables) -> set[int | None]:
    """Return the protected checkpoints, and the state before the latest change.

    Retention runs unasked, and the latest change may be the damage.
    """
    last_call = store.calls.with_changes(limit=1)
    steps = (checkpoint for checkpoint, _, is_step in lineage(store) if is_step)
    way_back = {*(call.before for call in last_call), *(step.parent for step in islice(steps, 1))}
    # A call that changed only a server's database has the same checkpoint at both ends.
    last_in_databases = {row.name: row.checkpoint for row in store.databases.all() if row.before != row.after}
    return protected_checkpoints(store) | way_back | set(last_in_databases.values())


def kept_in_any_root(store: StoreTables) -> set[int | None]:
    return {seq for root in store.of_each_root() for seq in kept_by_retention(root)}


def by_idleness(store: StoreTables, seconds: float) -> list[CheckpointRow]:
    """Return the checkpoints that the workspace left over `seconds` ago. How long a state lasted does not count."""
    safe, limit, checkpoints = kept_by_retention(store), time.time() - seconds, store.checkpoints.all()
    return [old for new, old in pairwise(checkpoints) if old.seq not in safe and new.at / 1e9 <= limit]


def over_quota(store: StoreTables, quota: int) -> list[CheckpointRow]:
    """Return the checkpoints that exceed the quota. Mid-run ones go first, then the oldest, and labelled ones last."""
    database = store.database
    with database.snapshot():
        sizes = store.objects.stored_sizes()
        reach, checkpoints = ReachableObjects(store), store.checkpoints.of_all_roots()
        safe = kept_in_any_root(store)

        def cost(checkpoint: CheckpointRow) -> int:
            return sum(
                sizes.get(digest, 0) for digest in reach.add([checkpoint.tree, checkpoint.git], [checkpoint.notes])
            )

        overhead = database.used_size() - sum(sizes.values())
        needed = overhead + sum(cost(checkpoint) for checkpoint in checkpoints if checkpoint.seq in safe)
        # Room is left for what comes next. A workspace that alone fills the quota still gets some history.
        room = quota * 0.9 - needed if needed < quota * 0.9 else quota * 0.1
        others = sorted(
            (checkpoint for checkpoint in checkpoints if checkpoint.seq not in safe),
            key=lambda c: (not c.label, c.source not in STOPS),
        )
        for at, checkpoint in enumerate(others):
            if (room := room - cost(checkpoint)) < 0:
                return others[at:]
    return []


def prune(store: StoreTables, chosen: Iterable[CheckpointRow]) -> list[CheckpointRow]:
    """Delete the chosen checkpoints that still exist and have not become protected, and return them."""
    with store.transaction():
        safe = {seq for root in store.of_each_root() for seq in protected_checkpoints(root)}
        doomed = [
            checkpoint for checkpoint in chosen if checkpoint.seq not in safe and store.checkpoints.at(checkpoint.seq)
        ]
        remove(store, doomed)
    return doomed


def remove(store: StoreTables, doomed: list[CheckpointRow]) -> None:
    """Delete these checkpoints. Call it in a transaction."""
    if not doomed:
        return
    store.deletion.delete_checkpoints([checkpoint.seq for checkpoint in doomed])
    only = doomed[0].id if len(doomed) == 1 else None
    store.operations.append("checkpoint.pruned", only, {"count": len(doomed)})


def forget_worktree(store: StoreTables) -> None:
    """Give up all of one linked worktree's history."""
    with store.transaction():
        remove(store, store.checkpoints.all())
        store.deletion.delete_all_but_log_entries()
        cache.drop(store, set(cache.load(store)))
    locations.forget_worktree(store.root_path())


def forget_long_gone_worktrees(store: StoreTables, seconds: float) -> bool:
    """Give up the history of worktrees that are long gone, and return whether there were any.

    Agents make and remove worktrees by the hundred, and the latest state of each would stay for ever.
    """
    found = False
    for root in store.of_each_root():
        checkpoints = root.checkpoints.all() if root.root and not root.root_path().exists() else []
        if checkpoints and all(
            checkpoint.pin is None and checkpoint.at / 1e9 < time.time() - seconds for checkpoint in checkpoints
        ):
            forget_worktree(root)
            found = True
    return found


def delete_old_session_records(store: StoreTables, seconds: float) -> None:
    """Delete old prompts and commands that no checkpoint refers to, since they may hold secrets."""
    with store.transaction():
        store.deletion.delete_session_records(older_than=max(time.time_ns() - int(seconds * 1e9), 0))

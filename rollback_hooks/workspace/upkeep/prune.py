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
    """No pruning takes these. A call that has been open for a day no longer protects its checkpoint."""
    return store.deletion.protected_checkpoints(calls_started_after=time.time_ns() - _DAY)


def by_count_and_age(store: StoreTables, keep_last: int | None, older_than: float | None) -> list[CheckpointRow]:
    """Given both, a checkpoint has to fail both."""
    safe, limit = protected_checkpoints(store), time.time() - (older_than or 0)
    older = store.checkpoints.all()[keep_last or 0 :]
    return [each for each in older if each.seq not in safe and each.at / 1e9 <= limit]


def kept_by_retention(store: StoreTables) -> set[int | None]:
    """Nobody asks for retention, so it must also keep the state before the latest change, which may be the damage."""
    last_call = store.calls.with_changes(limit=1)
    steps = (checkpoint for checkpoint, _, is_step in lineage(store) if is_step)
    way_back = {*(call.before for call in last_call), *(each.parent for each in islice(steps, 1))}
    return protected_checkpoints(store) | way_back


def by_idleness(store: StoreTables, seconds: float) -> list[CheckpointRow]:
    """A state's age counts from when the workspace left it. One that lasted a month was current a moment ago."""
    safe, limit, checkpoints = kept_by_retention(store), time.time() - seconds, store.checkpoints.all()
    return [old for new, old in pairwise(checkpoints) if old.seq not in safe and new.at / 1e9 <= limit]


def over_quota(store: StoreTables, quota: int) -> list[CheckpointRow]:
    """Mid-run checkpoints go first, then the oldest, and labelled ones last."""
    database = store.database
    with database.snapshot():
        sizes = store.objects.stored_sizes()
        reach, checkpoints = ReachableObjects(store), store.checkpoints.of_all_roots()
        safe = {seq for root in store.of_each_root() for seq in kept_by_retention(root)}

        def cost(checkpoint: CheckpointRow) -> int:
            return sum(
                sizes.get(digest, 0) for digest in reach.add([checkpoint.tree, checkpoint.git], [checkpoint.notes])
            )

        overhead = database.used_size() - sum(sizes.values())
        needed = overhead + sum(cost(each) for each in checkpoints if each.seq in safe)
        # Room is left for what comes next. A workspace that alone fills the quota still gets some history.
        room = quota * 0.9 - needed if needed < quota * 0.9 else quota * 0.1
        others = sorted(
            (each for each in checkpoints if each.seq not in safe), key=lambda c: (not c.label, c.source not in STOPS)
        )
        for at, checkpoint in enumerate(others):
            if (room := room - cost(checkpoint)) < 0:
                return others[at:]
    return []


def prune(store: StoreTables, chosen: Iterable[CheckpointRow]) -> list[CheckpointRow]:
    """Those that were still there, and had not become worth keeping since they were chosen."""
    with store.transaction():
        safe = {seq for root in store.of_each_root() for seq in protected_checkpoints(root)}
        doomed = [each for each in chosen if each.seq not in safe and store.checkpoints.at(each.seq)]
        remove(store, doomed)
    return doomed


def remove(store: StoreTables, doomed: list[CheckpointRow]) -> None:
    """Call it in a transaction."""
    if not doomed:
        return
    store.deletion.delete_checkpoints([each.seq for each in doomed])
    only = doomed[0].id if len(doomed) == 1 else None
    store.operations.append("checkpoint.pruned", only, {"count": len(doomed)})


def forget_worktree(store: StoreTables) -> None:
    """Give up all of one linked worktree's history."""
    with store.transaction():
        remove(store, store.checkpoints.all())
        store.deletion.delete_all_but_the_log_s_entries()
        cache.drop(store, set(cache.load(store)))
    locations.forget_worktree(store.root_path())


def forget_long_gone_worktrees(store: StoreTables, seconds: float) -> bool:
    """Agents make and remove worktrees by the hundred, and the latest state of each would stay for ever."""
    found = False
    for root in store.of_each_root():
        checkpoints = root.checkpoints.all() if root.root and not root.root_path().exists() else []
        if checkpoints and all(each.pin is None and each.at / 1e9 < time.time() - seconds for each in checkpoints):
            forget_worktree(root)
            found = True
    return found


def delete_old_session_records(store: StoreTables, seconds: float) -> None:
    """Prompts and commands may hold secrets, so they go once they are this old and no checkpoint is theirs."""
    with store.transaction():
        store.deletion.delete_session_records(older_than=max(time.time_ns() - int(seconds * 1e9), 0))

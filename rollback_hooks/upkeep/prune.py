"""Choose checkpoints to give up, and take them out of history. Their content stays until it is collected."""

import time
from collections.abc import Iterable
from itertools import islice, pairwise

from rollback_hooks.base.serialize import to_json
from rollback_hooks.restore.goals import lineage
from rollback_hooks.snapshot.record import STOPS
from rollback_hooks.store import OpenStore
from rollback_hooks.store.calls import UNDER_WAY
from rollback_hooks.store.checkpoints import CheckpointRow
from rollback_hooks.store.restores import Place
from rollback_hooks.upkeep.reach import Reach

_SAFETY_CHECKPOINTS = 3
_KEPT = f"""SELECT seq FROM checkpoints WHERE pin IS NOT NULL UNION SELECT max(seq) FROM checkpoints
UNION SELECT max(seq) FROM checkpoints WHERE good UNION SELECT before FROM calls WHERE {UNDER_WAY} AND started > ?
UNION SELECT * FROM (SELECT DISTINCT safety FROM restores ORDER BY seq DESC LIMIT {_SAFETY_CHECKPOINTS})"""
_DAY = 86400 * 10**9
_AMONG = "IN (SELECT value FROM json_each(?))"


def kept(store: OpenStore) -> set[int | None]:
    """What no pruning takes: pins, the latest and last good states, the newest safety checkpoints, open calls."""
    return {
        store.restores.place().checkpoint,
        *(seq for (seq,) in store.database.rows(_KEPT, time.time_ns() - _DAY)),
    }


def by_count_and_age(store: OpenStore, keep_last: int | None, older_than: float | None) -> list[CheckpointRow]:
    """Given both, a checkpoint has to fail both."""
    safe, limit = kept(store), time.time() - (older_than or 0)
    older = store.checkpoints.all()[keep_last or 0 :]
    return [each for each in older if each.seq not in safe and each.at / 1e9 <= limit]


def _kept_by_retention(store: OpenStore) -> set[int | None]:
    """Unasked, it must also leave the way back from the latest change, which may be the damage."""
    last_call = store.calls.with_changes(limit=1)
    steps = (checkpoint for checkpoint, _, is_step in lineage(store) if is_step)
    return kept(store) | {*(call.before for call in last_call), *(each.parent for each in islice(steps, 1))}


def by_idleness(store: OpenStore, seconds: float) -> list[CheckpointRow]:
    """A state's age counts from when the workspace left it. One that lasted a month was current a moment ago."""
    safe, limit, checkpoints = _kept_by_retention(store), time.time() - seconds, store.checkpoints.all()
    return [old for new, old in pairwise(checkpoints) if old.seq not in safe and new.at / 1e9 <= limit]


def over_quota(store: OpenStore, quota: int) -> list[CheckpointRow]:
    """Mid-run checkpoints go first, then the oldest."""
    database = store.database
    with database.snapshot():
        sizes = dict(database.rows("SELECT digest, length(data) + 100 FROM objects"))
        reach, safe, checkpoints = Reach(store), _kept_by_retention(store), store.checkpoints.all()

        def cost(checkpoint: CheckpointRow) -> int:
            return sum(
                sizes.get(digest, 0) for digest in reach.add([checkpoint.tree, checkpoint.git], [checkpoint.notes])
            )

        overhead = database.used_size() - sum(sizes.values())
        needed = overhead + sum(cost(each) for each in checkpoints if each.seq in safe)
        # Room is left for what comes next. A workspace that alone fills the quota still gets some history.
        room = quota * 0.9 - needed if needed < quota * 0.9 else quota * 0.1
        others = sorted((each for each in checkpoints if each.seq not in safe), key=lambda c: c.source not in STOPS)
        for at, checkpoint in enumerate(others):
            if (room := room - cost(checkpoint)) < 0:
                return others[at:]
    return []


def prune(store: OpenStore, chosen: Iterable[CheckpointRow]) -> list[CheckpointRow]:
    """Those that were still there, and had not become worth keeping since they were chosen."""
    with store.transaction():
        safe = kept(store)
        doomed = [each for each in chosen if each.seq not in safe and store.checkpoints.at(each.seq)]
        remove(store, doomed)
    return doomed


def remove(store: OpenStore, doomed: list[CheckpointRow]) -> None:
    """Call it in a transaction."""
    if not doomed:
        return
    database, seqs = store.database, to_json([each.seq for each in doomed])
    parents = dict(database.rows(f"SELECT seq, parent FROM checkpoints WHERE seq {_AMONG} ORDER BY seq", seqs))
    for seq, parent in parents.items():
        parents[seq] = parents.get(parent, parent)
    orphans = database.rows(f"SELECT seq, parent FROM checkpoints WHERE parent {_AMONG}", seqs)
    database.run_many(
        "UPDATE checkpoints SET parent = ?, base = NULL WHERE seq = ?", [(parents[p], s) for s, p in orphans]
    )
    if (place := store.restores.place()).checkpoint in parents:
        store.restores.move_to(Place(parents[place.checkpoint], None))
    # Without its restore, what a call undid would count as its own work.
    database.run(
        f"""UPDATE calls SET before = 0 WHERE seq IN (SELECT calls.seq FROM restores JOIN calls
        ON at BETWEEN started AND ended WHERE safety {_AMONG})""",
        seqs,
    )
    database.run(f"DELETE FROM restores WHERE safety {_AMONG}", seqs)
    for column in ("place_before", "place_after"):
        database.run_many(f"UPDATE restores SET {column} = ? WHERE {column} = ?", [p[::-1] for p in parents.items()])
    database.run(f"DELETE FROM labels WHERE checkpoint {_AMONG}", seqs)
    database.run(f"DELETE FROM checkpoints WHERE seq {_AMONG}", seqs)
    only = doomed[0].id if len(doomed) == 1 else None
    store.operations.append("checkpoint.pruned", only, {"count": len(doomed)})


def forget_old_talk(store: OpenStore, older_than: float) -> None:
    """Prompts and commands may hold secrets, and go once no checkpoint is theirs."""
    database, limit = store.database, time.time_ns() - int(older_than * 1e9)
    with database.transaction():
        used = "SELECT {0} FROM checkpoints WHERE {0} IS NOT NULL".format
        database.run(f"DELETE FROM calls WHERE started < ? AND seq NOT IN ({used('call')})", limit)
        database.run(f"DELETE FROM turns WHERE started < ? AND turn_id NOT IN ({used('turn_id')})", limit)
        for table in ("notices", "mail"):
            database.run(f"DELETE FROM {table} WHERE at < ?", limit)

"""Split a call's time wherever another call began or ended, or a restore ran.

The same calls run throughout each interval.
"""

import math
from itertools import pairwise
from typing import NamedTuple

from rollback_hooks.history.sessions.running_calls import is_running
from rollback_hooks.workspace.scan.changes import notes_of
from rollback_hooks.workspace.scan.notes import Notes
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.store.checkpoints import CheckpointRow


class Moment(NamedTuple):
    seq: float
    """The checkpoint's sequence number, or infinity for the present."""
    tree: bytes
    git: bytes | None
    notes: Notes


class CallInterval(NamedTuple):
    start: Moment
    end: Moment
    rivals: list[CallRow]
    """The other calls that ran throughout the interval."""


def intervals_of(store: StoreTables, call: CallRow, present: State | None) -> list[CallInterval]:
    """Return the call's intervals in the order of time.

    Given `present`, those of an open call extend to the present, or to where the call was last known to run.
    """

    def moment(checkpoint: CheckpointRow) -> Moment:
        return Moment(checkpoint.seq, checkpoint.tree, checkpoint.git, notes_of(store, checkpoint))

    before, after = store.checkpoints.at(call.before), store.checkpoints.at(call.after)
    is_open = call.status == "open" and present is not None
    if is_open and not is_running(store, call):
        after, is_open = store.checkpoints.at(call.last_seen), False
    if before and after and before.seq != after.seq:
        first, last = moment(before), moment(after)
    elif before and present and is_open:
        first, last = moment(before), Moment(math.inf, present.tree, present.git, present.notes)
    else:
        return []
    rivals = [other for other in store.calls.overlapping(call) if other.before is not None and other.owns != []]
    is_loose = bool(first.notes.scope)
    # Each checkpoint of loose files covers different paths, so the checkpoints of other calls cannot serve as cuts.
    ends = set() if is_loose else {seq for other in rivals for seq in (other.before, other.after) if seq}
    inner = filter(None, (store.checkpoints.at(seq) for seq in sorted(ends) if first.seq < seq < last.seq))
    cuts = [(point, point) for point in map(moment, inner)]
    until = after.at if after and (call.missed_end or call.status == "open") else call.ended
    for restore in reversed(store.restores.between(call.started, until)):
        safety = store.checkpoints.at(restore.safety)
        is_about_other_files = is_loose and not any(
            first.notes.covers(change["path"]) for change in restore.details.changes
        )
        if safety and not is_about_other_files:
            saved = moment(safety)
            restored = saved._replace(tree=restore.after, git=None if restore.git_after else saved.git)
            cuts.append((saved._replace(tree=restore.before), restored))
    cuts = [(first, first), *sorted(cuts, key=lambda cut: cut[0].seq), (last, last)]
    return [
        CallInterval(start, end, [other for other in rivals if is_loose or _spans(other, start, end)])
        for (_, start), (end, _) in pairwise(cuts)
    ]


def _spans(call: CallRow, start: Moment, end: Moment) -> bool:
    return (call.before or 0) <= start.seq and (math.inf if call.after is None else call.after) >= end.seq

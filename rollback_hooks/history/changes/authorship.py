"""Who changed what. A change while a call ran is that call's, unless it cannot be, or another has a better claim."""

import math
import time
from collections.abc import Iterable
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from rollback_hooks.base.masking import shorten_command
from rollback_hooks.base.model import own_files
from rollback_hooks.base.strings import summarize_names
from rollback_hooks.base.system.folding import fold
from rollback_hooks.base.system.paths import nearest_covering, parents
from rollback_hooks.history.changes.call_intervals import CallInterval, Moment, intervals_of
from rollback_hooks.workspace.scan.changes import is_work, without_uncaptured
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.store.checkpoints import CheckpointRow
from rollback_hooks.workspace.store.restores import RestoreRow
from rollback_hooks.workspace.store.trees import EMPTY, Delta

_MOST_CALLS = 200
LONG_CALL = 5


class Claim(IntEnum):
    NONE = 0
    BY_DEFAULT = 1
    """The call is a shell command that writes, though it does not seem to write there."""
    POSSIBLE = 2
    NAMED = 3


class Edit(NamedTuple):
    delta: Delta
    order: float
    """A sort key that puts the edits of several calls in the order of time."""
    is_named: bool
    is_certain: bool


class Claims:
    """What one call may have changed."""

    def __init__(self, call: CallRow) -> None:
        self.call = call
        self._whole = {touch.path[1:] for touch in call.touches if touch.among == "all"}
        self._partial = [touch for touch in call.touches if touch.among not in ("all", "git")]
        # No reading of a command is complete. But a person may well have saved a file during a permission prompt.
        self._otherwise = Claim.BY_DEFAULT if call.command and call.owns and not call.waited else Claim.NONE

    @cached_property
    def _folders_above(self) -> set[str]:
        return {folder for path in self.call.owns or () for folder in parents(path)}

    def on(self, delta: Delta) -> Claim:
        if nearest_covering(delta.path, self._whole) is not None:
            return Claim.NAMED
        # Where the disk ignores case, an edit tool that replaces its file may give that another spelling.
        if not self.call.command and delta.old is None and fold(delta.path) in map(fold, self._whole):
            return Claim.NAMED
        reaching = [touch for touch in self._partial if touch.may_reach(f"/{delta.path}")]
        # Where a call has removed a host's settings, our hooks may have been put back in their place.
        may_have_gone = delta.new is None or (delta.old and own_files.may_hold_hooks(delta.path))
        if may_have_gone and any(touch.how in ("remove", "move") for touch in reaching):
            return Claim.NAMED
        is_on_the_way = delta.only_folders and delta.path in self._folders_above
        may_write = any(touch.how not in ("remove", "move") for touch in reaching)
        return Claim.POSSIBLE if self.call.owns is None or may_write or is_on_the_way else self._otherwise

    def on_git(self) -> Claim:
        if any(".git" in touch.path.split("/") for touch in self.call.touches):
            return Claim.NAMED
        may_take_a_repository = any(touch.how in ("remove", "move") for touch in self.call.touches)
        return Claim.POSSIBLE if self.call.owns is None or may_take_a_repository else self._otherwise


def _loses_to(call: CallRow, claim: Claim, rival: CallRow, rival_claim: Claim) -> bool:
    """Return whether the rival has the better claim.

    A call that names a path beats one that may do anything. Between equal claims of two sessions, the call that ran
    within the other's time wins.
    """
    if rival.ended is None or rival_claim == Claim.NONE:
        return False
    is_within = rival.started > call.started and (call.ended is None or rival.ended < call.ended)
    return rival_claim > claim or (rival_claim == claim and is_within and rival.session != call.session)


def changes_between(store: StoreTables, start: Moment, end: Moment) -> list[Delta]:
    return without_uncaptured(list(filter(is_work, store.trees.diff(start.tree, end.tree))), start.notes, end.notes)


def edits_of(store: StoreTables, call: CallRow, present: State | None = None) -> list[Edit]:
    """Return the call's edits in the order of time. A path comes twice if something else came between its changes."""
    own, found, undone_at = Claims(call), [], _first_undo_while_open(store, call)
    for start, end, others in intervals_of(store, call, present) if call.owns != [] else ():
        rivals = list(map(Claims, others))
        for delta in changes_between(store, start, end):
            claim, disputes = own.on(delta), [(rival.call, rival.on(delta)) for rival in rivals]
            if start.seq >= undone_at and claim != Claim.NAMED:
                continue
            if claim and not any(_loses_to(call, claim, *dispute) for dispute in disputes):
                is_disputed = any(theirs >= claim and rival.session != call.session for rival, theirs in disputes)
                # A person may edit a file while a call waits for their permission, but will hardly make its new file.
                is_certain = claim == Claim.NAMED and not is_disputed and not (call.waited and delta.old)
                found.append(Edit(delta, start.seq, claim == Claim.NAMED, is_certain))
    return found


def _first_undo_while_open(store: StoreTables, call: CallRow) -> float:
    """Return the safety checkpoint of the first undo of this unfinished call, or infinity if there is none.

    From then until it reports its end, the call is assumed dead and owns only the paths that it names.
    """
    later = store.restores.between(call.started, None) if call.status == "open" else []
    return min(
        (restore.safety for restore in later if call.seq in restore.details.calls and not restore.redone),
        default=math.inf,
    )


def in_order_of_time(edits: Iterable[Edit]) -> list[Edit]:
    """Return the edits sorted by time. An edit comes once, even if two overlapping calls both have a claim on it."""
    best = {(edit.order, edit.delta): edit for edit in sorted(edits, key=lambda edit: edit.is_named)}
    return sorted(best.values(), key=lambda edit: edit.order)


def own_edits(store: StoreTables, call: CallRow) -> list[Delta]:
    return [edit.delta for edit in edits_of(store, call)]


def git_intervals_of(store: StoreTables, call: CallRow, present: State | None) -> list[CallInterval]:
    """Return the intervals in which this call changed git's state."""
    claim, found = Claims(call).on_git(), []
    for interval in intervals_of(store, call, present) if claim else ():
        if interval.start.git and interval.start.git != interval.end.git:
            # The worktrees of a repository share most of its refs.
            elsewhere = [
                other for other in store.calls.overlapping_in_other_roots(call) if Claims(other).on_git() == Claim.NAMED
            ]
            rivals = interval.rivals + (elsewhere if claim < Claim.NAMED else [])
            if not any(_loses_to(call, claim, rival, Claims(rival).on_git()) for rival in rivals):
                found.append(interval)
    return found


def calls_taken_back_by(store: StoreTables, state: State, since: int, deltas: list[Delta]) -> list[CallRow]:
    """Return the calls after the checkpoint `since` whose changes a restore takes back, newest first.

    Of a call that has not ended, only what it names counts, since its host may have been killed long ago.
    """
    present = {delta.path: delta.old for delta in deltas if not delta.only_folders}
    found = []
    unended = [call for call in store.calls.under_way() if call.status == "open" and (call.before or 0) >= since]
    for call in sorted(unended + store.calls.with_changes(since, limit=_MOST_CALLS), key=lambda row: -row.seq):
        # Following each path's versions backwards skips the work that an earlier restore took back.
        own = (edit.delta for edit in edits_of(store, call, state) if edit.is_named or call.ended)
        edits = [delta for delta in own if delta.path in present]
        if any(present[edit.path] != edit.old for edit in edits):
            found.append(call)
            present.update({edit.path: edit.old for edit in reversed(edits)})
    return found


def authorship_warnings(store: StoreTables, call: CallRow) -> list[str]:
    """Return a warning if some of the call's changes may be someone else's."""
    rivals = [
        other.agent
        for other in store.calls.overlapping(call)
        if other.ended is None or other.ended > call.started
        if other.owns != [] and (call.owns is None or other.owns is None or set(call.owns) & set(other.owns))
    ]
    seconds = ((call.ended or time.time_ns()) - call.started) / 1e9
    reasons = []
    if rivals:
        reasons.append(f"overlapped with a call of {summarize_names(sorted(set(rivals)))}")
    if call.waited:
        reasons.append("waited at a permission prompt")
    if seconds > LONG_CALL and call.owns is None:
        reasons.append(f"ran for {seconds:.0f} seconds")
    if not reasons:
        return []
    name = f"{call.tool_name} ({shorten_command(call.command or summarize_names(call.paths), 40) or call.call_id})"
    return [f"The author is uncertain: {name} {' and '.join(reasons)}, so some of its changes may be someone else's."]


def restores_in_force(store: StoreTables) -> list[RestoreRow]:
    """Return the restores whose effect neither a `redo` nor a revert to an earlier state has ended, oldest first."""
    found: list[RestoreRow] = []
    for restore in reversed(store.restores.not_reversed()):
        if restore.place_after and restore.kind == "revert":
            found = [earlier for earlier in found if earlier.safety < restore.place_after]
        found += [restore] if restore.kind != "redo" else []
    return found


def undone_calls(store: StoreTables) -> dict[int, RestoreRow]:
    """Return the calls that have been taken back whole, each with its restore."""
    whole = (restore for restore in restores_in_force(store) if restore.details.whole_calls)
    return {call: restore for restore in whole for call in restore.details.calls}


def is_undone(call: CallRow, undone: dict[int, RestoreRow]) -> bool:
    """Return whether the call was undone after it ended. One that was undone while it ran may have written more."""
    return call.seq in undone and call.ended is not None and call.ended <= undone[call.seq].at


def author_of(store: StoreTables, checkpoint: CheckpointRow, path: str) -> CallRow | None:
    """Return the call that changed a path in this checkpoint, or None for a change between calls."""
    calls = store.calls.spanning(checkpoint.seq)
    if checkpoint.phase == "during" and checkpoint.call is not None:
        calls += store.calls.among([checkpoint.call])
    delta = Delta(path, store.trees.find(checkpoint.base or EMPTY, path), store.trees.find(checkpoint.tree, path))
    claims = [(Claims(call).on(delta), call) for call in calls]
    return max(((claim, call) for claim, call in claims if claim), key=lambda pair: pair[0], default=(None, None))[1]

"""Who changed what. A change between a call's before and after is that call's, unless a restore made it."""

import os
import time

from rollback_hooks.base.paths import nearest_covering, parents
from rollback_hooks.base.strings import shorten, summarize_names
from rollback_hooks.effects.reading import read_command
from rollback_hooks.snapshot.changes import is_work, notes_of, without_uncaptured
from rollback_hooks.store import OpenStore
from rollback_hooks.store.calls import CallRow
from rollback_hooks.store.checkpoints import CheckpointRow
from rollback_hooks.store.trees import Delta
from rollback_hooks.store.turns import SessionKey

_RESTORING_COMMANDS = ("undo", "redo", "revert", "rollback", "op")
_FORGOTTEN_AFTER = 600 * 10**9
_MOST_CALLS = 200
_LONG_CALL = 5


def calls_that_may_run_us(store: OpenStore, *, restoring: bool = True) -> list[CallRow]:
    """The open tool calls that start one of our commands, or one that restores. Empty if a person runs us."""
    now, found = time.time_ns(), []
    for call in store.calls.under_way():
        if call.status == "open" and now - call.started < _FORGOTTEN_AFTER and call.command:
            runs = read_command(call.command, "/nonexistent").runs_of_ours
            if any(not restoring or set(words[:1]).intersection(_RESTORING_COMMANDS) for words in runs):
                found.append(call)
    return [call for call in found if is_in_the_environment(call.session)] or found


def is_in_the_environment(session: SessionKey) -> bool:
    """A host gives its shell the session's id, in a variable that starts with the host's name."""
    prefix = session.agent.partition("-")[0].upper() + "_"
    return any(name.startswith(prefix) and value == session.session_id for name, value in os.environ.items())


def changes_during(store: OpenStore, call: CallRow) -> list[Delta]:
    """A call's changes, in the order of time. A path comes twice if a restore ran between its changes."""
    before, after = store.checkpoints.at(call.before), store.checkpoints.at(call.after)
    if before is None or after is None or call.before == call.after:
        return []
    trees, owns = [before.tree], None if call.owns is None else set(call.owns)
    for restore in reversed(store.restores.between(call.started, call.ended)):
        # The trees of a restore of other loose files say nothing about this call's.
        if owns is None or any(nearest_covering(each["path"], owns) is not None for each in restore.details.changes):
            trees += restore.before, restore.after
    trees.append(after.tree)
    deltas = [d for old, new in zip(trees[::2], trees[1::2], strict=True) for d in store.trees.diff(old, new)]
    if owns is not None:
        above = {folder for path in owns for folder in parents(path)}
        deltas = [
            d for d in deltas if nearest_covering(d.path, owns) is not None or (d.path in above and d.only_folders)
        ]
    return without_uncaptured(list(filter(is_work, deltas)), notes_of(store, before), notes_of(store, after))


def calls_taken_back_by(store: OpenStore, since: int, deltas: list[Delta]) -> list[CallRow]:
    """The calls after the checkpoint `since` whose changes a restore takes back, newest first."""
    present = {delta.path: delta.old for delta in deltas if not delta.only_folders}
    found = []
    for call in store.calls.with_changes(since, limit=_MOST_CALLS):
        # Following each path's versions backwards passes over work that an earlier restore took back.
        edits = [e for e in changes_during(store, call) if e.path in present]
        if any(present[edit.path] != edit.old for edit in edits):
            found.append(call)
            present.update({edit.path: edit.old for edit in reversed(edits)})
    return found


def own_edits(store: OpenStore, call: CallRow) -> list[Delta]:
    """Without what an edit tool that ran beside this shell call is known to have done."""
    edits = changes_during(store, call)
    others = [other for other in store.calls.overlapping(call) if other.paths] if edits and not call.paths else []
    theirs = {edit for other in others for edit in changes_during(store, other) if not edit.only_folders}
    return [edit for edit in edits if edit not in theirs]


def authorship_warnings(store: OpenStore, call: CallRow) -> list[str]:
    """Why some of a call's changes may be someone else's."""
    rivals = [
        other.agent
        for other in store.calls.overlapping(call)
        if call.owns is None or other.owns is None or set(call.owns) & set(other.owns)
    ]
    seconds = ((call.ended or 0) - call.started) / 1e9
    reasons = []
    if rivals:
        reasons.append(f"overlapped with a call of {summarize_names(sorted(set(rivals)))}")
    if call.waited:
        reasons.append("waited at a permission prompt")
    if seconds > _LONG_CALL and call.owns is None:
        reasons.append(f"ran for {seconds:.0f} seconds")
    if not reasons:
        return []
    name = f"{call.tool_name} ({shorten(call.command or summarize_names(call.paths), 40) or call.call_id})"
    return [f"The author is uncertain: {name} {' and '.join(reasons)}, so some of its changes may be someone else's."]


def undone_calls(store: OpenStore) -> set[int]:
    """The calls that restores have undone, and that nothing has brought back since."""
    undone: dict[int, int] = {}
    for restore in reversed(store.restores.not_reversed()):
        if restore.place_after and restore.kind == "revert":
            undone = {call: safety for call, safety in undone.items() if safety < restore.place_after}
        if restore.details.whole_calls and restore.kind != "redo":
            undone |= dict.fromkeys(restore.details.calls, restore.safety)
    return set(undone)


def author_of(store: OpenStore, checkpoint: CheckpointRow, path: str) -> CallRow | None:
    """The call that changed a path in this checkpoint. None for a change between calls."""
    calls = store.calls.spanning(checkpoint.seq)
    if checkpoint.phase == "during" and checkpoint.call is not None:
        calls += store.calls.among([checkpoint.call])
    named = [
        call
        for call in calls
        if call.owns and (nearest_covering(path, call.owns) is not None or any(path in parents(p) for p in call.owns))
    ]
    return next(iter(named or [call for call in calls if call.owns is None]), None)

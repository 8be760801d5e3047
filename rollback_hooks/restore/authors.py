"""Who changed what. A change between a call's before and after is that call's, unless a restore made it."""

import re
import time

from rollback_hooks.base.paths import covering, parents
from rollback_hooks.snapshot.changes import certain, is_work, notes_of
from rollback_hooks.store import Storage
from rollback_hooks.store.calls import Call
from rollback_hooks.store.trees import Delta

_OUR_COMMAND = re.compile(r"""(?:^|[\s/'"(;&|])rollback[-_]hooks['"]?\s|\b(?:rollback|checkpoint)\.sh\b""")
_FORGOTTEN_AFTER = 600 * 10**9
_MOST_CALLS = 200


def calling_agent(storage: Storage) -> Call | None:
    """The open tool call that is running us, if an agent is."""
    now = time.time_ns()
    for call in storage.calls.under_way():
        if call.status == "open" and now - call.started < _FORGOTTEN_AFTER and _OUR_COMMAND.search(call.command or ""):
            return call
    return None


def edits_of(storage: Storage, call: Call) -> list[Delta]:
    """A call's changes, in the order of time. A path comes twice if a restore ran between its changes."""
    before, after = storage.checkpoints.at(call.before), storage.checkpoints.at(call.after)
    if before is None or after is None or call.before == call.after:
        return []
    trees = [before.tree]
    for restore in reversed(storage.restores.select("at BETWEEN ? AND ?", call.started, call.ended)):
        trees += restore.before, restore.after
    trees.append(after.tree)
    deltas = [d for old, new in zip(trees[::2], trees[1::2], strict=True) for d in storage.trees.diff(old, new)]
    if call.paths:
        above = {folder for path in call.paths for folder in parents(path)}
        deltas = [d for d in deltas if covering(d.path, call.paths) or (d.path in above and d.only_folders)]
    return certain(list(filter(is_work, deltas)), notes_of(storage, before), notes_of(storage, after))


def calls_behind(storage: Storage, since: int, deltas: list[Delta]) -> list[Call]:
    """The calls after the checkpoint `since` whose changes a restore takes back, newest first."""
    present = {delta.path: delta.old for delta in deltas if not delta.only_folders}
    found = []
    for call in storage.calls.select("after > ? AND after != before", since, limit=_MOST_CALLS):
        # Following each path's versions backwards passes over work that an earlier restore took back.
        edits = [e for e in edits_of(storage, call) if e.path in present]
        if any(present[edit.path] != edit.old for edit in edits):
            found.append(call)
            present.update({edit.path: edit.old for edit in reversed(edits)})
    return found

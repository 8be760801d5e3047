"""What was lost outside any call, while a command of the session may have run in the background.

A person may have done it just as well. So a change counts only if it came during a turn, or if the command names it.
"""

import sys
import time
from dataclasses import replace
from typing import NamedTuple

from rollback_hooks.base.model.events import Event
from rollback_hooks.history.changes.authorship import author_of
from rollback_hooks.history.changes.root_history import RootHistory
from rollback_hooks.history.losses.files import LossKind, LostFiles
from rollback_hooks.history.losses.finding import Finding, folded
from rollback_hooks.history.losses.touches import TouchesByPath
from rollback_hooks.history.sessions.tracking import session_of
from rollback_hooks.workspace.scan.changes import notes_of, without_uncaptured
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.store.checkpoints import Cause, CheckpointRow
from rollback_hooks.workspace.store.trees import Delta
from rollback_hooks.workspace.workspace import Workspace

_MOST_COMMANDS = 5


class BackgroundLoss(NamedTuple):
    call: CallRow
    """The call that started the command."""
    saved: CheckpointRow
    """The checkpoint that has what was lost."""
    finding: Finding


def find_background_loss(workspace: Workspace, event: Event) -> BackgroundLoss | None:
    """Return the loss since the session's previous event. At the start or end of a turn, this takes a checkpoint."""
    store, session = workspace.store, session_of(event)
    commands = [] if workspace.is_loose else store.calls.with_a_task(session, _MOST_COMMANDS)
    previous = next((call for call in store.calls.of_session(session, 2) if call.ended), None) if commands else None
    if previous is None:
        return None
    turn = store.turns.latest_id(session)
    is_in_a_turn = previous.turn_id == turn and event.kind != "turn_started"
    commands = [
        call
        for call in commands
        if any(touch.destroys for touch in call.touches) or (is_in_a_turn and _may_do_anything(call, turn))
    ]
    has_just_ended = event.kind in ("after_tool", "tool_failed")
    saved = store.checkpoints.at(previous.before if has_just_ended else previous.after)
    if not commands or saved is None or store.restores.between(previous.started, None):
        return None
    if event.tool_name is None:
        workspace.checkpoint(Cause("watch", "during", session=session, turn_id=turn))
    latest = store.checkpoints.latest()
    if latest is None or not (deltas := _changes_by_no_call(store, saved, latest)):
        return None
    for call in commands:
        touches = TouchesByPath([touch for touch in call.touches if touch.destroys])
        named = [delta for delta in deltas if touches.reaching(delta.path)]
        may_do_anything = is_in_a_turn and _may_do_anything(call, turn)
        edits = _without_passing_files(store, call, deltas, set(named)) if may_do_anything else named
        if kinds := _losses_among(workspace, call, edits, saved, latest):
            return BackgroundLoss(call, saved, Finding(folded(kinds, edits)))
    return None


def _may_do_anything(call: CallRow, turn: str | None) -> bool:
    """Return whether the call's command has an opaque part, and may still run."""
    return call.owns is None and (call.status == "background" or call.turn_id == turn)


def _without_passing_files(store: StoreTables, call: CallRow, deltas: list[Delta], named: set[Delta]) -> list[Delta]:
    """Return the deltas without those of files that came after the command and this turn had begun, and are not named.

    A dev server makes and removes temporary files all the time, and a checkpoint may catch one.
    """
    first = store.calls.of_turn(call.session, store.turns.latest_id(call.session))[-1:]
    start = store.checkpoints.at(max(other.before or 0 for other in (call, *first)))
    if start is None:
        return deltas
    return [delta for delta in deltas if delta.new or delta in named or store.trees.find(start.tree, delta.path)]


def _changes_by_no_call(store: StoreTables, start: CheckpointRow, end: CheckpointRow) -> list[Delta]:
    if any(call.status == "open" and (call.before or end.seq) < end.seq for call in store.calls.under_way()):
        return []
    deltas = without_uncaptured(store.trees.diff(start.tree, end.tree), notes_of(store, start), notes_of(store, end))
    changed = {delta.path for delta in deltas if delta.old}
    for checkpoint in store.checkpoints.after(start.seq, -1) if changed else ():
        paths = changed.intersection(
            delta.path for delta in store.trees.diff(checkpoint.base or start.tree, checkpoint.tree)
        )
        # A mid-run checkpoint names the background call as its cause, although that call has ended.
        authors = {path: author_of(store, checkpoint, path) for path in paths}
        changed -= {path for path, call in authors.items() if call and (call.after or end.seq) >= checkpoint.seq}
    return [delta for delta in deltas if delta.old is None or delta.path in changed] if changed else []


def _losses_among(
    workspace: Workspace, call: CallRow, edits: list[Delta], saved: CheckpointRow, latest: CheckpointRow
) -> dict[str, LossKind]:
    history = RootHistory(workspace, is_in_a_hook=True)

    def looks_like_a_person_s_edit(delta: Delta) -> bool:
        path, old, new = delta
        return bool(old and new and 2 * new.size > old.size and not history.is_ignored(path))

    edits = [delta for delta in edits if not looks_like_a_person_s_edit(delta)]
    going_on = replace(call, seq=sys.maxsize, started=saved.at, ended=time.time_ns())
    kinds = LostFiles(workspace, going_on, edits, saved, latest).find()
    rewritten = [delta for delta in edits if delta.new and delta.path in kinds]
    busy = history.busy_files.among(rewritten, call.before) if rewritten else set()
    return {path: kind for path, kind in kinds.items() if path not in busy}

"""Record each event's turn or call, together with the checkpoint that belongs to it."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

from rollback_hooks.base.errors import StoreError
from rollback_hooks.base.model.events import Event
from rollback_hooks.base.model.records import Phase
from rollback_hooks.base.system import sqlite_files
from rollback_hooks.history.changes.busy_files import may_be_meant_by
from rollback_hooks.history.databases import busy_sqlite
from rollback_hooks.history.databases.calls import may_write_to_databases
from rollback_hooks.history.sessions import tracking
from rollback_hooks.history.sessions.call_fields import columns_of_call
from rollback_hooks.history.sessions.held_files import may_be_held
from rollback_hooks.history.sessions.loose_scope import scope_of_calls
from rollback_hooks.history.sessions.missed_events import record_missed_events
from rollback_hooks.history.sessions.root_event import RootEvent
from rollback_hooks.history.sessions.running_calls import is_running
from rollback_hooks.history.sessions.sidecars import WAL, with_swept_wals
from rollback_hooks.history.sessions.uncaptured import lost_by, named_but_uncaptured
from rollback_hooks.workspace.scan.busy_files import BusyFilePolicy
from rollback_hooks.workspace.scan.record import Recorded
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.store.checkpoints import Cause
from rollback_hooks.workspace.store.trees import EMPTY
from rollback_hooks.workspace.workspace import Workspace

_DELAY_OF_A_HOOK = 1.5
"""The most seconds that are assumed to pass between a tool's end and the arrival of its event."""


class LateError(StoreError):
    """The event's deadline has passed. The store is sound, only slow or locked."""

    def __init__(self) -> None:
        super().__init__(
            "The checkpoint was not ready within the deadline. What has been saved so far is kept for the next one."
        )


@contextmanager
def _recording(
    workspace: Workspace, event: Event, root_event: RootEvent, transaction: AbstractContextManager[None]
) -> Iterator[None]:
    with transaction:
        # After a long wait for the lock, the files may have changed since the event. It is kept as a missed event
        # instead.
        if event.expires is not None and time.time() >= event.expires:
            raise LateError
        record_missed_events(workspace)
        workspace.store.database.after_commit(root_event.mark_as_recorded)
        yield


def join_turn(workspace: Workspace, event: Event, root_event: RootEvent) -> None:
    """Continue in this root a turn that began in another root, under the same id and prompt."""
    store, session, turn = workspace.store, tracking.session_of(event), root_event.turn
    if turn is None or turn.root == root_event.root:
        return
    latest = store.turns.latest(session)
    if latest and latest.started >= turn.started:
        return
    prompt = None
    with suppress(StoreError), closing(StoreTables(turn.root.store)) as origin:
        prompt = origin.turns.prompt(session, turn.id)
    with store.transaction():
        tracking.start_turn(store, session, turn.id, prompt)


def follow_session(workspace: Workspace, event: Event, root_event: RootEvent) -> None:
    """Record an event that neither begins nor ends a tool call. Those two are recorded with their checkpoints."""
    store = workspace.store
    with _recording(workspace, event, root_event, store.transaction()):
        if event.kind == "session_ended" or (
            event.kind == "turn_started" and _is_a_new_turn(workspace, event, root_event)
        ):
            _end_calls_of_a_killed_turn(workspace, event)
        if event.kind == "turn_started":
            tracking.start_turn(store, tracking.session_of(event), root_event.new_id, event.prompt)
        elif event.kind == "turn_ended":
            _end_turn(workspace, event, root_event)
        elif event.kind == "session_ended":
            tracking.end_session(store, tracking.session_of(event))
        elif call := tracking.find_call(store, event):
            store.calls.mark_as_waiting(call.seq)
    workspace.announce_new_checkpoints()


def _busy_policy_before_a_call(workspace: Workspace, root_event: RootEvent) -> BusyFilePolicy:
    def needs_at_once(path: str) -> bool:
        absolute, effects = f"{workspace.root}/{path}", root_event.effects
        may_be_ignored = (
            touch for touch in root_event.touches if touch.among in ("all", "some", "untracked or ignored")
        )
        is_reached = any(touch.how != "create" and touch.may_reach(absolute) for touch in may_be_ignored)
        sweeping = (touch for touch in root_event.touches if touch.among in ("some", "untracked"))
        is_reached |= any(effects.surely_reaches(touch, absolute + WAL) for touch in sweeping)
        if is_reached or (not effects.only_looks and absolute in effects.mentions):
            return True
        may_be_written = root_event.may_change_any_path and sqlite_files.is_database(absolute)
        return may_be_written and not busy_sqlite.can_be_copied_later(workspace, path)

    def is_between_calls() -> bool:
        return not any(call.status == "open" for call in workspace.store.calls.under_way())

    return BusyFilePolicy(needs_at_once, is_between_calls)


def _busy_policy_after_a_call(workspace: Workspace, call: CallRow | None) -> BusyFilePolicy:
    def needs_at_once(path: str) -> bool:
        if call is None:
            return False
        may_be_written = may_write_to_databases(call) and sqlite_files.is_database(workspace.root / path)
        has_its_own_copy = may_be_written and any(
            row.name == path for row in workspace.store.databases.of_call(call.seq)
        )
        return may_be_meant_by(call, path) or (may_be_written and not has_its_own_copy)

    return BusyFilePolicy(needs_at_once)


class RecordedCall(NamedTuple):
    seq: int
    state: State
    recorded: Recorded


def begin_call(workspace: Workspace, event: Event, root_event: RootEvent) -> RecordedCall | None:
    """Record the start of a call, and return it with the scanned state and its checkpoint.

    Return None if the call has begun already. That happens when a hook is installed twice: for the user, for the
    project, or as a plugin.
    """
    store = workspace.store
    with _recording(workspace, event, root_event, workspace.recording()):
        known = tracking.find_call(store, event) if event.call_id else None
        if known and known.status == "open" and known.fingerprint == event.fingerprint:
            return None
        touches = [touch for touch in root_event.touches if touch.among != "git"]
        removes = any(touch.how == "remove" for touch in touches)
        workspace.look_again_at([""] if removes else [root_event.relative(touch.path) for touch in touches])
        state = workspace.scan(root_event.loose_scope(), busy_policy=_busy_policy_before_a_call(workspace, root_event))
        # Once the agent has stopped waiting, the tool may have written already.
        phase: Phase = "during" if event.expires is not None and time.time() >= event.expires else "before"
        call = _add_call(workspace, event, with_swept_wals(store, state, root_event))
        recorded = workspace.record(state, _cause(workspace, event, phase, call, event.tool_name))
        store.calls.set_before(
            call, recorded.checkpoint.seq, state.notes_digest, named_but_uncaptured(root_event, state)
        )
        return RecordedCall(call, state, recorded)


def end_call(workspace: Workspace, event: Event, root_event: RootEvent) -> RecordedCall | None:
    """Record the end of a call, and return it as `begin_call` does, or None if it has ended already."""
    store, arrived = workspace.store, time.time_ns()
    with _recording(workspace, event, root_event, workspace.recording()):
        known = tracking.find_call(store, event)
        if known and known.after is not None and known.status != "interrupted":
            return None
        if known and known.waited and known.status == "open" and event.ran_for is not None and not workspace.is_loose:
            _start_after_the_wait(store, known, arrived - round((event.ran_for + _DELAY_OF_A_HOOK) * 1e9))
        workspace.look_again_at([touch.path[1:] for touch in (known.touches if known else ()) if touch.among != "git"])
        state = workspace.scan(
            scope_of_calls(workspace, [known] if known else []),
            busy_policy=_busy_policy_after_a_call(workspace, known),
        )
        call = known.seq if known else _add_call(workspace, event, root_event)
        lost = (
            [] if known is None else known.uncaptured if known.after else lost_by(workspace.root, store, known, state)
        )
        # A deleted file that was held open is added to the checkpoint before the call, so the two ends must differ.
        cause = replace(_cause(workspace, event, "after", call, event.tool_name), dedupe=not may_be_held(lost))
        recorded = workspace.record(state, cause)
        task = event.background_task or (known.task if known else None)
        store.calls.end(call, tracking.status_after(event), recorded.checkpoint.seq, lost, task)
        return RecordedCall(call, state, recorded)


def _start_after_the_wait(store: StoreTables, call: CallRow, began: int) -> None:
    """Move the call's start to the last checkpoint before its tool began, since a person may work during a prompt."""
    waiting = [found for found in store.checkpoints.after(call.before or 0, -1) if found.at < began]
    if call.before and call.notes_before and waiting and not store.restores.between(call.started, None):
        store.calls.set_before(call.seq, max(found.seq for found in waiting), call.notes_before, call.uncaptured)


def note_denial(workspace: Workspace, event: Event) -> None:
    """Mark the call as denied. If it stayed open, it would seem to overlap all the calls that follow it."""
    with workspace.store.transaction():
        if call := tracking.find_call(workspace.store, event):
            workspace.store.calls.set_status(call.seq, "denied")


def end_calls_in_a_removed_root(workspace: Workspace) -> list[CallRow]:
    """Return the calls that were open in a root that is gone or empty, after ending them.

    Our own program may have gone with the home folder, and then no event ends the call that removed it.
    """
    if not workspace.has_store or (workspace.root.is_dir() and any(workspace.root.iterdir())):
        return []
    store = workspace.store
    with workspace.recording():
        starts = ((call, store.checkpoints.at(call.before)) for call in store.calls.under_way())
        calls = [call for call, start in starts if call.status == "open" and start and start.tree != EMPTY]
        for call in calls:
            state = workspace.scan()
            cause = Cause("hook", "after", session=call.session, turn_id=call.turn_id, call=call.seq)
            saved = workspace.record(state, replace(cause, subject=f"after {call.tool_name}")).checkpoint
            store.calls.end(call.seq, "interrupted", saved.seq, lost_by(workspace.root, store, call, state), None)
    return store.calls.among([call.seq for call in calls])


def _is_a_new_turn(workspace: Workspace, event: Event, root_event: RootEvent) -> bool:
    return root_event.new_id != workspace.store.turns.latest_id(tracking.session_of(event))


def _end_calls_of_a_killed_turn(workspace: Workspace, event: Event) -> None:
    """End the calls of a turn that was cut off, except those at a permission prompt, which may never have run."""
    store = workspace.store
    under_way = store.calls.under_way(tracking.session_of(event))
    cut_off = [call for call in under_way if call.status == "open" and not call.waited]
    is_dead = event.reason == tracking.KILLED
    # A session may be taken up again hours after its agent died, and what has changed since is not the call's work.
    gone = [] if is_dead else [call for call in cut_off if not is_running(store, call)]
    for call in gone:
        last_seen = store.checkpoints.at(call.last_seen)
        store.calls.end_without_checkpoint(call, "interrupted", last_seen.at if last_seen else call.started, None)
    running = [call for call in cut_off if call not in gone]
    _interrupt(workspace, event, [call for call in running if is_dead or tracking.ends_with_its_turn(call)])


def _interrupt(workspace: Workspace, event: Event, calls: list[CallRow]) -> None:
    """End these calls with a checkpoint. They will get no "after" event, but may have done half of their work."""
    if not calls:
        return
    writer = next(filter(may_write_to_databases, calls), calls[0])
    state = workspace.scan(scope_of_calls(workspace, calls), busy_policy=_busy_policy_after_a_call(workspace, writer))
    saved = workspace.record(state, _cause(workspace, event, "after", calls[0].seq, calls[0].tool_name))
    for call in calls:
        lost = lost_by(workspace.root, workspace.store, call, state)
        may_go_on = event.reason == tracking.KILLED and call.command and call.owns is None
        workspace.store.calls.end(call.seq, "interrupted", saved.checkpoint.seq, lost, "&" if may_go_on else None)


def _end_turn(workspace: Workspace, event: Event, root_event: RootEvent) -> None:
    store, session = workspace.store, tracking.session_of(event)
    under_way = store.calls.under_way(session)
    unfinished = [call for call in under_way if tracking.ends_with_its_turn(call)]
    if event.reason == "interrupted":
        _interrupt(workspace, event, unfinished)
    else:
        tracking.give_up_on(store, unfinished, were_refused=event.reason == "refused")
    if background := [call for call in under_way if call.status == "background"]:
        cause = _cause(workspace, event, "during", background[0].seq, background[0].tool_name)
        workspace.checkpoint(cause, scope_of_calls(workspace, background))
    for call in background:
        if event.running_tasks is not None and call.task not in event.running_tasks:
            store.calls.set_status(call.seq, "done")
    tracking.end_turn(store, session, root_event.new_id)


def _add_call(workspace: Workspace, event: Event, root_event: RootEvent) -> int:
    store = workspace.store
    return store.calls.add(
        tracking.session_of(event), tracking.current_turn(store, event), columns_of_call(event, root_event)
    )


def _cause(workspace: Workspace, event: Event, phase: Phase, call: int, tool_name: str | None) -> Cause:
    return Cause(
        "watch" if phase == "during" else "hook",
        phase,
        session=tracking.session_of(event),
        turn_id=tracking.current_turn(workspace.store, event),
        call=call,
        subject=f"{phase} {tool_name}",
    )

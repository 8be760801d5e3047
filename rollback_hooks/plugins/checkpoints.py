"""A checkpoint before and after each tool call, and the record of who made the call."""

import os
import time

from rollback_hooks.base.strings import plural, printable, some
from rollback_hooks.events import Decision, Event
from rollback_hooks.hookspecs import hookimpl
from rollback_hooks.library.store import Store, workspace_of
from rollback_hooks.records import CallStatus, Phase
from rollback_hooks.sessions import tracking
from rollback_hooks.sessions.actions import action_of, named_paths
from rollback_hooks.sessions.tracking import session_of
from rollback_hooks.snapshot.notes import REASONS
from rollback_hooks.snapshot.scanner import State
from rollback_hooks.store.checkpoints import Cause
from rollback_hooks.store.objects import digest_of
from rollback_hooks.workspace import Workspace


@hookimpl(tryfirst=True)
def turn_started(event: Event, store: Store) -> None:
    with (storage := workspace_of(store).store).transaction():
        tracking.start_turn(storage, event)


@hookimpl(tryfirst=True)
def before_tool(event: Event, store: Store) -> Decision | None:
    workspace = workspace_of(store)
    storage = workspace.store
    with workspace.recording():
        state = workspace.scan()
        known = event.call_id and tracking.find_call(storage, event)
        # The same hook can be installed twice: for the user and the project, or as a plugin too.
        if known and known.status == "open" and known.fingerprint == event.fingerprint:
            return None
        # Once the agent has stopped waiting, the tool may have written already.
        in_time = event.expires is None or time.time() < event.expires
        seq = _open(workspace, event)
        saved = _save(workspace, state, event, seq, "before" if in_time else "during")
        storage.calls.set_before(seq, saved)
        return _warning(workspace, event, state)


@hookimpl
def permission_requested(event: Event, store: Store) -> None:
    storage = workspace_of(store).store
    with storage.transaction():
        if call := tracking.find_call(storage, event):
            storage.calls.mark_as_waiting(call.seq)


@hookimpl(tryfirst=True)
def after_tool(event: Event, store: Store) -> Decision | None:
    return _close(workspace_of(store), event, "background" if event.background_task else "done")


@hookimpl(tryfirst=True)
def tool_failed(event: Event, store: Store) -> Decision | None:
    return _close(workspace_of(store), event, "failed")


@hookimpl(tryfirst=True)
def turn_ended(event: Event, store: Store) -> None:
    workspace = workspace_of(store)
    calls = workspace.store.calls
    with workspace.recording():
        under_way = calls.under_way(tracking.session_of(event))
        unfinished = [call for call in under_way if tracking.ends_with_its_turn(call)]
        if event.reason == "interrupted" and unfinished:
            # Esc sends no "after", though the command may have done half of its work.
            saved = _save(workspace, workspace.scan(), event, unfinished[0].seq, "after", unfinished[0].tool_name)
            for call in unfinished:
                calls.end(call.seq, "interrupted", saved)
        else:
            tracking.give_up_on(workspace.store, unfinished)
        if background := [call for call in under_way if call.status == "background"]:
            _save(workspace, workspace.scan(), event, background[0].seq, "during", background[0].tool_name)
        for call in background:
            if event.running_tasks is not None and call.task not in event.running_tasks:
                calls.set_status(call.seq, "done")
        tracking.end_turn(workspace.store, tracking.session_of(event))


@hookimpl
def session_ended(event: Event, store: Store) -> None:
    workspace = workspace_of(store)
    with workspace.store.transaction():
        tracking.end_session(workspace.store, tracking.session_of(event))


def _open(workspace: Workspace, event: Event) -> int:
    named = named_paths(workspace, event)
    return workspace.store.calls.add(
        tracking.session_of(event),
        turn_id=tracking.current_turn(workspace.store, event),
        call_id=event.call_id or tracking.make_id(),
        subagent=event.subagent,
        tool_name=event.tool_name or "tool",
        command=event.command,
        paths=named or list(event.paths),
        action=action_of(event, named),
        fingerprint=event.fingerprint,
    )


def _close(workspace: Workspace, event: Event, status: CallStatus) -> Decision | None:
    storage = workspace.store
    with workspace.recording():
        call = tracking.find_call(storage, event)
        if call and call.after is not None and call.status != "interrupted":
            return None
        state = workspace.scan()
        seq = call.seq if call else _open(workspace, event)
        saved = _save(workspace, state, event, seq, "after")
        storage.calls.end(seq, status, saved, event.background_task)
        return _warning(workspace, event, state)


def _save(workspace: Workspace, state: State, event: Event, call: int, phase: Phase, tool: str | None = None) -> int:
    cause = Cause(
        "watch" if phase == "during" else "hook",
        phase,
        session=tracking.session_of(event),
        turn_id=tracking.current_turn(workspace.store, event),
        call=call,
        subject=f"{phase} {tool or event.tool_name}",
    )
    return workspace.record(state, cause).checkpoint.seq


def _warning(workspace: Workspace, event: Event, state: State) -> Decision | None:
    """Say what no checkpoint protects, once in a session for each thing."""
    notices, said = workspace.store.notices, []
    problems = [each.path for each in state.problems]
    if problems and notices.first_time(session_of(event), digest_of(os.fsencode("\0".join(problems))).hex()):
        said.append(f"{plural(len(problems), 'path')} not protected: {some(problems, 3)} ({state.problems[0].detail}).")
    named = named_paths(workspace, event)
    if event.paths and not named and notices.first_time(session_of(event), "outside"):
        said.append(f"{some(list(event.paths), 3)} is outside the workspace, and so not protected.")
    for path in named:
        omission = state.notes.omission(path)
        if omission and path not in problems and notices.first_time(session_of(event), f"left out {path!a}"):
            said.append(f"{printable(path)} is not protected ({REASONS[omission.reason]}).")
    return Decision(warning=" ".join(said)) if said else None

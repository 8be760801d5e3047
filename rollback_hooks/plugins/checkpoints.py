"""A checkpoint before and after each tool call, and the record of who made the call."""

import os
import time

from rollback_hooks.base.strings import plural, printable, some
from rollback_hooks.events import Decision, Event
from rollback_hooks.hookspecs import hookimpl
from rollback_hooks.learning.actions import action_of, named_paths
from rollback_hooks.library.store import Store, workspace_of
from rollback_hooks.library.workspace import Workspace
from rollback_hooks.snapshot.notes import REASONS
from rollback_hooks.snapshot.scanner import State
from rollback_hooks.store.calls import Call, Status
from rollback_hooks.store.checkpoints import Cause, Phase
from rollback_hooks.store.objects import digest_of


@hookimpl(tryfirst=True)
def turn_started(event: Event, store: Store) -> None:
    workspace = workspace_of(store)
    calls = workspace.store.calls
    with workspace.store.transaction():
        if event.turn_id is None or event.turn_id != calls.current_turn(event.session_id):
            _give_up_on(workspace, [call for call in calls.under_way(event.session_id) if _ends_with_turn(call)])
        calls.start_turn(event.agent, event.session_id, event.turn_id, event.prompt)


@hookimpl(tryfirst=True)
def before_tool(event: Event, store: Store) -> Decision | None:
    workspace = workspace_of(store)
    storage = workspace.store
    with storage.transaction():
        state = workspace.scan()
        known = event.call_id and storage.calls.match(event.session_id, event.call_id, event.fingerprint)
        # The same hook can be installed twice: for the user and the project, or as a plugin too.
        if known and known.status == "open" and known.fingerprint == event.fingerprint:
            return None
        # Once the agent has stopped waiting, the tool may have written already.
        in_time = event.expires is None or time.time() < event.expires
        seq = _open(workspace, event)
        saved = _save(workspace, state, event, seq, "before" if in_time else "during")
        storage.calls.update(seq, before=saved)
        return _warning(workspace, event, state)


@hookimpl
def permission_requested(event: Event, store: Store) -> None:
    storage = workspace_of(store).store
    with storage.transaction():
        if call := storage.calls.match(event.session_id, event.call_id, event.fingerprint):
            storage.calls.update(call.seq, waited=True)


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
    with workspace.store.transaction():
        under_way = calls.under_way(event.session_id)
        unfinished = [call for call in under_way if _ends_with_turn(call)]
        if event.reason == "interrupted" and unfinished:
            # Esc sends no "after", though the command may have done half of its work.
            saved = _save(workspace, workspace.scan(), event, unfinished[0].seq, "after", unfinished[0].tool_name)
            for call in unfinished:
                calls.update(call.seq, status="interrupted", after=saved, ended=time.time_ns())
        else:
            _give_up_on(workspace, unfinished)
        if background := [call for call in under_way if call.status == "background"]:
            _save(workspace, workspace.scan(), event, background[0].seq, "during", background[0].tool_name)
        for call in background:
            if event.running_tasks is not None and call.task not in event.running_tasks:
                calls.update(call.seq, status="done")
        calls.gather_into_a_turn(event.session_id)
        calls.end_turn(event.session_id)


@hookimpl
def session_ended(event: Event, store: Store) -> None:
    workspace = workspace_of(store)
    with workspace.store.transaction():
        _give_up_on(workspace, workspace.store.calls.under_way(event.session_id))
        workspace.store.calls.end_turn(event.session_id)


def _ends_with_turn(call: Call) -> bool:
    """A subagent works on after its parent's turn."""
    return call.status == "open" and call.subagent is None


def _give_up_on(workspace: Workspace, calls: list[Call]) -> None:
    """A call that was blocked or refused gets no "after". What changed since is not its work."""
    for call in calls:
        workspace.store.calls.update(call.seq, status="abandoned" if call.status == "open" else "done")


def _turn(workspace: Workspace, event: Event) -> str | None:
    """The turn that a person's last prompt began. Hosts also hand out new turn ids for their own prompts."""
    return workspace.store.calls.current_turn(event.session_id) or event.turn_id


def _open(workspace: Workspace, event: Event) -> int:
    named = named_paths(workspace, event)
    return workspace.store.calls.open(
        agent=event.agent,
        session_id=event.session_id,
        turn_id=_turn(workspace, event),
        call_id=event.call_id,
        subagent=event.subagent,
        tool_name=event.tool_name or "tool",
        command=event.command,
        paths=named or list(event.paths),
        action=action_of(event, named),
        fingerprint=event.fingerprint,
    )


def _close(workspace: Workspace, event: Event, status: Status) -> Decision | None:
    storage = workspace.store
    with storage.transaction():
        call = storage.calls.match(event.session_id, event.call_id, event.fingerprint)
        if call and call.after is not None and call.status != "interrupted":
            return None
        state = workspace.scan()
        seq = call.seq if call else _open(workspace, event)
        saved = _save(workspace, state, event, seq, "after")
        storage.calls.update(seq, status=status, after=saved, ended=time.time_ns(), task=event.background_task)
        return _warning(workspace, event, state)


def _save(workspace: Workspace, state: State, event: Event, call: int, phase: Phase, tool: str | None = None) -> int:
    cause = Cause(
        "watch" if phase == "during" else "hook",
        phase,
        agent=event.agent,
        session_id=event.session_id,
        turn_id=_turn(workspace, event),
        call=call,
        subject=f"{phase} {tool or event.tool_name}",
    )
    return workspace.record(state, cause).checkpoint.seq


def _warning(workspace: Workspace, event: Event, state: State) -> Decision | None:
    """Say what no checkpoint protects, once in a session for each thing."""
    notices, said = workspace.store.notices, []
    problems = [each.path for each in state.problems]
    if problems and notices.first_time(event.session_id, digest_of(os.fsencode("\0".join(problems))).hex()):
        said.append(f"{plural(len(problems), 'path')} not protected: {some(problems, 3)} ({state.problems[0].detail}).")
    named = named_paths(workspace, event)
    if event.paths and not named and notices.first_time(event.session_id, "outside"):
        said.append(f"{some(list(event.paths), 3)} is outside the workspace, and so not protected.")
    for path in named:
        omission = state.notes.omission(path)
        if omission and path not in problems and notices.first_time(event.session_id, f"left out {path!a}"):
            said.append(f"{printable(path)} is not protected ({REASONS[omission.reason]}).")
    return Decision(warning=" ".join(said)) if said else None

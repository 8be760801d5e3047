"""From a hook's payload to its reply. Nothing raised in here reaches the agent."""

import json
import math
import os
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from rollback_hooks import config
from rollback_hooks.base import locations
from rollback_hooks.base.errors import PayloadError, WorkspaceError, describe
from rollback_hooks.base.strings import printable, size_text
from rollback_hooks.config import Config
from rollback_hooks.events import Decision, Event, EventKind, Outcome
from rollback_hooks.host_kit.host import Host
from rollback_hooks.learning.teaching import respond_to
from rollback_hooks.library.internal import InternalStore
from rollback_hooks.registry import Registry
from rollback_hooks.restore.life_cycle import finish_interrupted
from rollback_hooks.sessions.tracking import find_call, session_of
from rollback_hooks.workspace import Workspace

LATE = "Its checkpoint was not ready within the deadline. What has been saved so far is kept for the next one."
_WEEK = 7 * 86400


@dataclass(frozen=True, slots=True)
class Request:
    host: Host
    payload: dict[str, Any]
    event: Event


def parse(host: Host, content: bytes, environment: Mapping[str, str], settings: Config) -> Request | None:
    if len(content) > settings.max_payload:
        raise PayloadError(f"The event is larger than {size_text(settings.max_payload)}. Raise max_payload.")
    advice = f"`hook {host.name}` takes one event of that host on standard input."
    try:
        payload = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise PayloadError(f"The event is not JSON ({error}). {advice}") from None
    if not isinstance(payload, dict):
        raise PayloadError(f"The event is not a JSON object. {advice}")
    try:
        event = host.parse(payload, environment)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        raise PayloadError(f"The event's field {where} is wrong ({problem['msg']}). {advice}") from None
    return Request(host, payload, event) if event else None


def open_workspace(root: Path, store: Path | None, registry: Registry) -> Workspace:
    return InternalStore(root, store, config.load(root), registry=registry).core


def handle(workspace: Workspace, event: Event) -> Outcome:
    try:
        finish_interrupted(workspace)
        outcome = workspace.plugins.call(event.kind, event=event)
        outcome.add(respond_to(workspace, event) or Decision())
        _route_context(workspace, event, outcome)
        if outcome.denials and event.kind == "before_tool":
            _note_denial(workspace, event)
        for warning in workspace.lasting_warnings():
            if workspace.store.notices.first_time(session_of(event), ascii(warning)):
                outcome.warnings.append(warning)
    except Exception as error:
        outcome = Outcome(faults=[describe(error)])
    outcome.warnings += workspace.take_warnings()
    return outcome


def _note_denial(workspace: Workspace, event: Event) -> None:
    """Left open, the call would seem to overlap all that follow it."""
    store = workspace.store
    with store.transaction():
        if call := find_call(store, event):
            store.calls.set_status(call.seq, "denied")


def _route_context(workspace: Workspace, event: Event, outcome: Outcome) -> None:
    """No host passes on context from every event. A denial's reason always arrives, and takes it along."""
    mail = workspace.store.mail
    denied = outcome.denials and event.kind in ("before_tool", "turn_ended")
    if denied or (event.carries_context and event.kind not in ("permission_requested", "turn_ended", "session_ended")):
        outcome.context[:0] = mail.take(session_of(event))
    elif outcome.context:
        mail.send(session_of(event), outcome.context)
        outcome.context = []


def with_deadline(event: Event, settings: Config, started: float) -> Event:
    allowed = settings.deadline + (settings.verify.timeout if runs_verify(event, settings) else 0)
    return event.model_copy(update={"expires": min(started + allowed, event.expires or math.inf)})


def runs_verify(event: Event, settings: Config) -> bool:
    return event.kind == "turn_ended" and bool(settings.verify.command)


def wait(work: Future[Outcome], event: Event, still_here: Callable[[], object] = lambda: None) -> Outcome:
    """The handlers' outcome if it comes in time. `still_here` is called now and then meanwhile."""
    while (left := (event.expires or math.inf) - time.time()) > 0:
        with suppress(TimeoutError):
            return work.result(min(left, 0.2))
        still_here()
    work.cancel()
    return Outcome(faults=[LATE])


def refusal(error: WorkspaceError, event: Event) -> Outcome:
    """Said once in a session. There is no store to remember that, so an empty file does."""
    with suppress(OSError):
        folder = locations.private_folder("warned")
        marker = folder / locations.name_for(Path(event.agent, event.session_id.replace("\0", "")))
        if marker.exists():
            return Outcome()
        for old in folder.iterdir():
            if time.time() - old.stat().st_mtime > _WEEK:
                os.unlink(old)
        marker.touch()
    return Outcome(warnings=[f"Nothing is protected here: {error}"])


def word(host: Host, kind: EventKind, payload: dict[str, Any], outcome: Outcome, settings: Config) -> bytes:
    """The reply in the host's own words. Only here does a fault become a warning, or a denial."""
    for fault in dict.fromkeys(outcome.faults):
        if kind != "before_tool":
            outcome.warnings.append(fault)
        elif settings.on_error == "block":
            outcome.denials.append(f'rollback-hooks cannot protect this call, and on_error is "block": {fault}')
            outcome.warnings.append(f"A tool call was blocked: {fault}")
        else:
            outcome.warnings.append(f"This tool call is not protected: {fault}")
    outcome.warnings = [f"rollback-hooks: {printable(warning)}" for warning in outcome.warnings]
    reply = host.reply(kind, payload, outcome)
    return b"" if reply is None else json.dumps(reply).encode() + b"\n"

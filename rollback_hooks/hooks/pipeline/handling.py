"""Handle one hook: parse the event, find its roots, dispatch it, and reply."""

import json
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from rollback_hooks.base.errors import PayloadError, describe
from rollback_hooks.base.model import config
from rollback_hooks.base.model.config import Config
from rollback_hooks.base.model.events import Event, Outcome
from rollback_hooks.base.model.host import Host
from rollback_hooks.base.strings import size_text
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.history.sessions.event_roots import EventRoots
from rollback_hooks.history.sessions.locate import Router
from rollback_hooks.hooks.builtin.order import BUILT_IN_PLUGINS
from rollback_hooks.hooks.builtin.verify_command import runs_verify_command
from rollback_hooks.hooks.pipeline.dispatch import Dispatcher
from rollback_hooks.hooks.pipeline.replying import (
    apply_error_policy,
    encode_reply,
    leave_warnings_to_the_model,
)
from rollback_hooks.hooks.pipeline.runners import Runner
from rollback_hooks.library.registry import Registry


def read_payload(host: Host, content: bytes, largest: int) -> dict[str, Any]:
    if len(content) > largest:
        raise PayloadError(f"The event is larger than {size_text(largest)}. Raise max_payload.")
    try:
        payload = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise _wrong_payload(host, f"The event is not JSON ({error}).") from None
    if not isinstance(payload, dict):
        raise _wrong_payload(host, "The event is not a JSON object.")
    return payload


def parse_event(host: Host, payload: dict[str, Any], environment: Mapping[str, str]) -> Event | None:
    """Return the event, or None if it is of no interest."""
    try:
        return host.parse(payload, environment)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        raise _wrong_payload(host, f"The event's field {where} is wrong ({problem['msg']}).") from None


def _wrong_payload(host: Host, problem: str) -> PayloadError:
    return PayloadError(f"{problem} `hook {host.name}` takes one event of that host on standard input.")


@dataclass(frozen=True, slots=True)
class Request:
    host: str
    content: bytes
    environment: Mapping[str, str]
    cwd: Path | None = None
    """The folder to use instead of the one that the event names."""


@dataclass(frozen=True, slots=True)
class Reply:
    content: bytes = b""
    outcome: Outcome = field(default_factory=Outcome)
    is_about_an_unreadable_event: bool = False


class Pipeline:
    def __init__(self, user_config: Config | None = None) -> None:
        self.config = user_config or config.load(None).config
        self.registry = Registry(self.config.plugins.disable, BUILT_IN_PLUGINS)
        self._router = Router()

    def handle(self, request: Request, runner: Runner) -> Reply:
        """Return the reply. This raises only for an unknown host, or if the runner passes the event on."""
        started, host = time.time(), self.registry.host(request.host)
        try:
            payload = read_payload(host, request.content, self.config.max_payload)
            host = self.registry.host(host._real_sender(payload, request.environment))
            event, is_through_other_hook = parse_event(host, payload, request.environment), host.name != request.host
            if event is None or (is_through_other_hook and host._has_own_hooks(event)):
                return Reply(host.empty_reply)
            if request.cwd:
                event = event.model_copy(update={"cwd": str(request.cwd.absolute())})
            location = self._router.location_of(event, runner.store_folder)
            event_roots = EventRoots(host, event, location, self.config, runner.store_folder)
        except Exception as error:
            outcome = Outcome(faults=[describe(error)])
            # It may have been a "before", and then the person must hear that the call is not protected.
            content = encode_reply(host, "before_tool", {}, apply_error_policy("before_tool", outcome, self.config))
            return Reply(content, outcome, is_about_an_unreadable_event=True)
        if event_roots.is_left_alone:
            return Reply(host.empty_reply)
        runner.accept(event_roots.own, event)
        own = runner.open_store(event_roots.own)
        settings = own.core.config
        event = _with_deadline(event, settings, started)
        dispatcher = Dispatcher(event, event_roots, self.registry, runner)
        outcome = dispatcher.dispatch(own, self.config)
        if location.refusal and event_roots.index.first_time(f"refused {location.folder}"):
            outcome.warnings.append(
                f"{abbreviate_home(location.folder)} {location.refusal}. Only the repositories and files that a call "
                "names are protected, and not what a program that runs here changes unseen."
            )
        outcome.warnings += host._warnings_without_own_hooks(event) if is_through_other_hook else []
        runner.finish(event, outcome, has_failed=dispatcher.has_failed)
        told = apply_error_policy(event.kind, outcome, settings)
        if not event.can_warn:
            leave_warnings_to_the_model(told, event, event_roots.index)
        elif event.kind in ("session_started", "turn_started", "turn_ended"):
            # These were kept from a reply that the host does not show, such as the one after Esc.
            told.warnings[:0] = event_roots.index.take_warnings()
        return Reply(encode_reply(host, event.kind, payload, told), outcome)


def _with_deadline(event: Event, settings: Config, started: float) -> Event:
    allowed = settings.deadline + (settings.verify.timeout if runs_verify_command(event, settings) else 0)
    return event.model_copy(update={"expires": min(started + allowed, event.expires or math.inf)})

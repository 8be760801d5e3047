"""Handle one hook: parse, route, open the store, run the steps within the deadline, and reply."""

import math
import time
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from rollback_hooks import config
from rollback_hooks.base.errors import WorkspaceError, describe
from rollback_hooks.config import Config
from rollback_hooks.events import Event, Outcome
from rollback_hooks.library.internal import InternalStore
from rollback_hooks.pipeline.parsing import parse_event, read_payload
from rollback_hooks.pipeline.replying import render_reply, warn_once_of_refused_folder
from rollback_hooks.pipeline.runners import Runner, start_thread
from rollback_hooks.pipeline.steps import EventSteps
from rollback_hooks.plugins import checkpoints, turn_check
from rollback_hooks.registry import Implementation, Registry
from rollback_hooks.sessions.routing import Router

LATE = "Its checkpoint was not ready within the deadline. What has been saved so far is kept for the next one."
_GRACE_FOR_PLUGINS = 2.0


@dataclass(frozen=True, slots=True)
class Request:
    host: str
    content: bytes
    environment: Mapping[str, str]
    cwd: Path | None = None
    """Takes the place of the folder that the event names."""


@dataclass(frozen=True, slots=True)
class Reply:
    content: bytes = b""
    outcome: Outcome = field(default_factory=Outcome)
    is_about_an_unreadable_event: bool = False


class Pipeline:
    def __init__(self, user_config: Config | None = None) -> None:
        self.config = user_config or config.load(None).config
        self.registry = Registry(self.config.plugins.disable, built_in=[checkpoints, turn_check])
        self._router = Router()

    def handle(self, request: Request, runner: Runner) -> Reply:
        """This raises only for a host that is not known, and for a runner that leaves the event to another process."""
        started, host = time.time(), self.registry.host(request.host)
        try:
            payload = read_payload(host, request.content, self.config.max_payload)
            if (event := parse_event(host, payload, request.environment)) is None:
                return Reply()
            if request.cwd:
                event = event.model_copy(update={"cwd": str(request.cwd.absolute())})
            root = self._router.root_of(event)
        except Exception as error:
            outcome = Outcome(faults=[describe(error)])
            # It may have been a "before", and then the person must hear that the call is not protected.
            content = render_reply(host, "before_tool", {}, outcome, self.config)
            return Reply(content, outcome, is_about_an_unreadable_event=True)
        if self.config.leaves_alone(root):
            return Reply()
        try:
            store = runner.open_store(root, event)
        except WorkspaceError as error:
            outcome, settings = warn_once_of_refused_folder(error, event), self.config
        else:
            settings = store.core.config
            if runner.has_deadline:
                event = _with_deadline(event, settings, started)
            outcome = self._run_steps(event, store, runner)
            runner.finish(event, outcome)
        return Reply(render_reply(host, event.kind, payload, outcome, settings), outcome)

    def _run_steps(self, event: Event, store: InternalStore, runner: Runner) -> Outcome:
        steps = EventSteps(event, self.registry.implementations(event.kind))
        if _wait(runner.start(lambda: steps.run(store)), event.expires or math.inf, runner):
            return steps.outcome
        steps.is_late = True
        # A store that hangs must not cost a plugin's denial. Each gets a thread, since one may wait for the store too.
        if event.kind in ("before_tool", "turn_ended"):
            asking = [start_thread(partial(self._ask, each, steps, store)) for each in steps.take_other_plugins()]
            until = time.time() + _GRACE_FOR_PLUGINS
            for each in asking:
                _wait(each, until, runner)
        return replace(steps.outcome, faults=[LATE])

    def _ask(self, plugin: Implementation, steps: EventSteps, busy: InternalStore) -> None:
        root = busy.workspace
        with InternalStore(root, busy.path, config.load(root), registry=self.registry) as store:
            steps.ask(plugin, store)


def runs_verify_command(event: Event, settings: Config) -> bool:
    return event.kind == "turn_ended" and bool(settings.verify.command)


def _with_deadline(event: Event, settings: Config, started: float) -> Event:
    allowed = settings.deadline + (settings.verify.timeout if runs_verify_command(event, settings) else 0)
    return event.model_copy(update={"expires": min(started + allowed, event.expires or math.inf)})


def _wait(work: Future[None], until: float, runner: Runner) -> bool:
    """Whether the work was done in time. If it has not even begun by then, it never will."""
    while (left := until - time.time()) > 0:
        with suppress(TimeoutError):
            work.result(min(left, 0.2))
            return True
        runner.keep_waiting()
    work.cancel()
    return False

"""Run one event's steps in each of its roots, side by side and within its deadline, and gather the outcome."""

import math
import time
from collections import ChainMap
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from rollback_hooks.base.errors import describe
from rollback_hooks.base.model import config
from rollback_hooks.base.model.config import Config
from rollback_hooks.base.model.events import Event, Outcome
from rollback_hooks.base.system.agent_process import name_of_process
from rollback_hooks.base.system.locations import LOOSE
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.history.recording import LateError
from rollback_hooks.history.sessions.event_roots import EventRoots
from rollback_hooks.history.sessions.missed_events import keep_missed_event
from rollback_hooks.history.sessions.root_event import RootEvent
from rollback_hooks.history.sessions.threats import threats_without_a_checkpoint
from rollback_hooks.hooks.pipeline.replying import settle_questions
from rollback_hooks.hooks.pipeline.runners import Runner, start_thread
from rollback_hooks.hooks.pipeline.steps import EventSteps
from rollback_hooks.library.internal import InternalStore
from rollback_hooks.library.registry import Implementation, Registry

_GRACE_FOR_PLUGINS = 2.0


class Dispatcher:
    def __init__(self, event: Event, event_roots: EventRoots, registry: Registry, runner: Runner) -> None:
        self._event = event
        self._event_roots = event_roots
        self._registry = registry
        self._runner = runner
        self._deadline = event.expires or math.inf
        self._outcome = Outcome()
        self._threats: list[str] = []
        self._arrived = time.time_ns()
        self._missed: list[RootEvent] = []
        """The event in each root whose store has not recorded it."""
        self.has_failed = False
        """Whether anything worse than lateness has gone wrong."""

    def dispatch(self, own: InternalStore, user_config: Config) -> Outcome:
        event, event_roots, outcome, runner = self._event, self._event_roots, self._outcome, self._runner
        if event.kind == "before_tool":
            self._find_reach()
        all_steps = self._steps_for(event_roots.open_root_events(self._agent_process()), own)
        running = [runner.start(steps.root_event.root, steps.run) for steps in all_steps]
        for steps, work in zip(all_steps, running, strict=True):
            if not self._wait(work, self._deadline):
                self._go_on_without(steps)
            self._gather(steps)
        for error in event_roots.faults:
            self._note_error(error)
        outcome.warnings += event_roots.warnings()
        threats = list(dict.fromkeys(event_roots.reach.threats + self._threats))
        settle_questions(outcome, threats, event, event_roots.index, user_config)
        self._keep_missed_events(is_denied=bool(outcome.denials) or own.core.config.on_error == "block")
        if outcome.denials and event.kind == "before_tool":
            for steps in all_steps:
                if not steps.is_late:
                    self._wait(runner.start(steps.root_event.root, steps.note_denial), self._deadline)
        else:
            runner.keep_hooks(event, dict(ChainMap(*(steps.session.hook_files for steps in reversed(all_steps)))))
        return outcome

    def _note_error(self, error: BaseException, prefix: str = "") -> None:
        self._outcome.faults.append(prefix + describe(error))
        self.has_failed |= not isinstance(error, LateError)

    def _agent_process(self) -> str | None:
        if self._event.kind != "before_tool":
            return None
        host = self._registry.hosts.get(self._event.agent)
        pid = self._runner.agent_pid(self._event, host.program if host else None)
        return name_of_process(pid) if pid else None

    def _keep_missed_events(self, *, is_denied: bool) -> None:
        for root_event in self._missed:
            try:
                keep_missed_event(
                    self._event, root_event, self._arrived, is_denied=is_denied and self._event.kind == "before_tool"
                )
            except OSError as error:
                self._note_error(error, "It is not recorded, so an undo will not know of it: ")

    def _find_reach(self) -> None:
        """Find what the call touches in other roots. If this fails, the agent's own still gets its checkpoint."""
        reach = self._event_roots.reach
        self._attempt(partial(self._event_roots.read_the_call, self._registry.hosts.values()))
        if reach.has_loose_paths:
            counting = start_thread(partial(self._attempt, reach.count_loose))
            if not self._wait(counting, (time.time() + self._deadline) / 2) and reach.touches_loose_paths:
                self._threats.append("files outside any project, which could not be counted in time")

    def _attempt(self, step: Callable[[], None]) -> None:
        try:
            step()
        except Exception as error:
            self._note_error(error, "What it does outside its workspace is not known: ")

    def _steps_for(self, root_events: list[RootEvent], own: InternalStore) -> list[EventSteps]:
        """Return the steps of each root. Third-party plugins hear of an event once, in the first workspace."""
        everyone = self._registry.implementations(self._event.kind)
        built_in = [plugin for plugin in everyone if plugin.is_built_in]
        first = next((root_event for root_event in root_events if root_event.root.path != LOOSE), None)
        return [
            EventSteps(
                self._event,
                root_event,
                own if root_event.is_own else self._runner.open_store(root_event.root),
                everyone if root_event is first and (root_event.is_own or self._event.tool_name) else built_in,
            )
            for root_event in root_events
        ]

    def _go_on_without(self, steps: EventSteps) -> None:
        steps.is_late = True
        # A store that hangs must not cost a plugin's denial. Each gets a thread, since one may wait for the store too.
        if self._event.kind in ("before_tool", "turn_ended"):
            asking = [start_thread(partial(self._ask, plugin, steps)) for plugin in steps.take_other_plugins()]
            until = time.time() + _GRACE_FOR_PLUGINS
            for work in asking:
                self._wait(work, until)

    def _ask(self, plugin: Implementation, steps: EventSteps) -> None:
        root = steps.root_event.root
        with InternalStore(root.path, root.store, config.load(root.path), registry=self._registry) as store:
            steps.ask(plugin, store)

    def _gather(self, steps: EventSteps) -> None:
        root_event, errors = steps.root_event, [LateError()] if steps.is_late else steps.errors
        if errors and not root_event.is_recorded:
            self._missed.append(root_event)
            self._threats += threats_without_a_checkpoint(root_event)
        for error in errors:
            path = root_event.root.path
            name = "the files outside any project" if path == LOOSE else abbreviate_home(path)
            self._note_error(error, "" if root_event.is_own else f"For {name}: ")
        self._outcome.include(steps.outcome)
        self._threats += steps.session.threats

    def _wait(self, work: Future[None], until: float) -> bool:
        """Return whether the work ended in time. If it has not even begun by then, it never will."""
        while (left := until - time.time()) > 0:
            with suppress(TimeoutError):
                if error := work.exception(min(left, 0.2)):
                    self._note_error(error)
                return True
            self._runner.keep_waiting()
        return not work.cancel() and work.done()

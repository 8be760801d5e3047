"""What is done for one event in one root. A step that fails is noted as a fault, and the others still run."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rollback_hooks.base.errors import describe
from rollback_hooks.base.model.events import Event, Outcome
from rollback_hooks.history.lessons.agent_messages import respond_to
from rollback_hooks.history.plugin_session import Session
from rollback_hooks.history.recording import follow_session, join_turn, note_denial
from rollback_hooks.history.sessions.arrivals import note_arrival
from rollback_hooks.history.sessions.missed_events import record_missed_events
from rollback_hooks.history.sessions.root_event import RootEvent
from rollback_hooks.history.sessions.threats import threats_in_root
from rollback_hooks.history.sessions.tracking import session_of
from rollback_hooks.hooks.builtin.alarm import report_losses
from rollback_hooks.hooks.builtin.hook_files import files_to_keep, wired_files
from rollback_hooks.hooks.builtin.hook_repair import mend_own_hooks, warn_before_a_call
from rollback_hooks.hooks.pipeline.replying import reaches_the_model
from rollback_hooks.hosts.settings.hook_repair import HookFile
from rollback_hooks.library.internal import InternalStore
from rollback_hooks.library.registry import Implementation
from rollback_hooks.restore.recovery import finish_interrupted
from rollback_hooks.workspace.workspace import Workspace


class EventSteps:
    def __init__(
        self, event: Event, root_event: RootEvent, store: InternalStore, plugins: list[Implementation]
    ) -> None:
        self.root_event = root_event
        self.store = store
        self.threats: list[str] = []
        """What the call would destroy here for good."""
        self.hook_files: dict[HookFile, bool] = {}
        """The settings files from which the call could take our hooks, and whether it visibly reaches each."""
        self._event = event
        self._not_asked_yet = deque(plugins)
        self.outcome = Outcome()
        """It grows step by step, so that a deadline loses nothing that has been decided."""
        self.is_late = False
        """Set by whoever has stopped waiting, and has replied without the rest."""

    def run(self) -> None:
        workspace, event, root_event = self.store.core, self._event, self.root_event
        with self._noting_faults():
            finish_interrupted(workspace)
        wired: list[HookFile] = []
        with self._noting_faults():
            if event.kind == "before_tool":
                wired = wired_files(workspace, event.launched_in)
            else:
                self.outcome.include(mend_own_hooks(workspace, event))
        with self._noting_faults():
            record_missed_events(workspace)
            join_turn(workspace, event, root_event)
            follow_session(workspace, event, root_event)
        self._ask_plugins(self.store)
        with self._noting_faults():
            self.threats = threats_in_root(workspace, root_event)
        with self._noting_faults():
            self.hook_files = files_to_keep(workspace, event, wired, root_event.effects)
            if wired and root_event.is_own and root_event.effects.touches:
                self.outcome.include(warn_before_a_call(workspace, event, wired, root_event.effects))
            note_arrival(workspace, event)
        with self._noting_faults():
            self.outcome.include(report_losses(workspace, event, root_event))
        with self._noting_faults():
            if decision := respond_to(workspace, event, root_event):
                self.outcome.add(decision)
        if not self.is_late:
            with self._noting_faults():
                self._exchange_mail(workspace)
                self._add_lasting_warnings(workspace)
            self.outcome.warnings += workspace.take_warnings()

    def note_denial(self) -> None:
        with self._noting_faults():
            note_denial(self.store.core, self._event)

    def take_other_plugins(self) -> list[Implementation]:
        """While `run` hangs, take over the third-party plugins that it has not reached. Each is asked only once."""
        taken = []
        for plugin in [each for each in list(self._not_asked_yet) if not each.is_built_in]:
            # `run` may go on at any moment, and take that plugin first.
            with suppress(ValueError):
                self._not_asked_yet.remove(plugin)
                taken.append(plugin)
        return taken

    def ask(self, plugin: Implementation, store: InternalStore) -> None:
        plugin.decide(self._arguments(store), self.outcome)

    def _ask_plugins(self, store: InternalStore) -> None:
        arguments = self._arguments(store)
        with suppress(IndexError):
            while True:
                self._not_asked_yet.popleft().decide(arguments, self.outcome)

    def _arguments(self, store: InternalStore) -> dict[str, object]:
        return {"event": self._event, "session": Session(store.core, self._event, self.root_event), "store": store}

    def _exchange_mail(self, workspace: Workspace) -> None:
        event, outcome, mail = self._event, self.outcome, workspace.store.mail
        if reaches_the_model(event, outcome):
            outcome.context[:0] = mail.take(session_of(event))
        elif outcome.context:
            mail.send(session_of(event), outcome.context)
            outcome.context = []

    def _add_lasting_warnings(self, workspace: Workspace) -> None:
        for warning in workspace.lasting_warnings():
            if workspace.store.notices.first_time(session_of(self._event), ascii(warning)):
                self.outcome.warnings.append(warning)

    @contextmanager
    def _noting_faults(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.outcome.faults.append(describe(error))

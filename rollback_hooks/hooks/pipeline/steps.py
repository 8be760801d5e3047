"""Pass one event to the plugins of one root. A plugin that fails is noted, and the others still run."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rollback_hooks.base.model.events import Event, Outcome
from rollback_hooks.history.plugin_session import Session
from rollback_hooks.history.recording import note_denial
from rollback_hooks.history.sessions.root_event import RootEvent
from rollback_hooks.history.sessions.tracking import session_of
from rollback_hooks.hooks.builtin.session import InternalSession
from rollback_hooks.hooks.pipeline.replying import reaches_the_model
from rollback_hooks.library.internal import InternalStore
from rollback_hooks.library.registry import Implementation
from rollback_hooks.restore.recovery import finish_interrupted
from rollback_hooks.workspace.workspace import Workspace


class EventSteps:
    def __init__(
        self, event: Event, root_event: RootEvent, store: InternalStore, plugins: list[Implementation]
    ) -> None:
        self.root_event = root_event
        self.session = InternalSession(store.core, event, root_event)
        self._store = store
        self._event = event
        self._not_asked_yet = deque(plugins)
        self.outcome = Outcome()
        """The decisions so far. A deadline loses none that has been made."""
        self.errors: list[Exception] = []
        self.is_late = False
        """Whether the dispatcher has stopped waiting, and has replied without the rest."""

    def run(self) -> None:
        workspace = self.session.workspace
        with self._noting_errors():
            finish_interrupted(workspace)
        while plugin := self._next_plugin():
            with self._noting_errors():
                plugin.decide({"event": self._event, "session": self.session, "store": self._store}, self.outcome)
        if not self.is_late:
            with self._noting_errors():
                self._exchange_mail(workspace)
                self._add_lasting_warnings(workspace)
            self.outcome.warnings += workspace.take_warnings()

    def _next_plugin(self) -> Implementation | None:
        # `take_other_plugins` may empty the queue between a test and the pop.
        with suppress(IndexError):
            return self._not_asked_yet.popleft()
        return None

    def note_denial(self) -> None:
        note_denial(self.session.workspace, self._event)

    def take_other_plugins(self) -> list[Implementation]:
        """Return the third-party plugins that a hanging `run` has not reached. It will not ask them any more."""
        taken = []
        for plugin in [waiting for waiting in list(self._not_asked_yet) if not waiting.is_built_in]:
            # `run` may go on at any moment, and take that plugin first.
            with suppress(ValueError):
                self._not_asked_yet.remove(plugin)
                taken.append(plugin)
        return taken

    def ask(self, plugin: Implementation, store: InternalStore) -> None:
        """Ask a third-party plugin with another store than the one on which `run` hangs."""
        plugin.decide({"event": self._event, "session": Session(store.core, self._event), "store": store}, self.outcome)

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
    def _noting_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.errors.append(error)

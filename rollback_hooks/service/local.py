"""Handle an event in the hook's own process, unless the workspace's service will."""

import subprocess
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rollback_hooks import config
from rollback_hooks.base.errors import RollbackError, WorkspaceError, describe
from rollback_hooks.events import Event, Outcome
from rollback_hooks.pipeline import handling as dispatch
from rollback_hooks.registry import Registry
from rollback_hooks.service import address, client
from rollback_hooks.sessions.routing import root_of_event
from rollback_hooks.workspace import Workspace

_START_PATIENCE = 3.0


@dataclass(frozen=True, slots=True)
class Answer:
    reply: bytes = b""
    complaint: str | None = None
    """Why the event could not be read."""


class Hook:
    """`stalled`: the shim has already waited for the service in vain."""

    def __init__(self, host: str, cwd: Path | None = None, store: Path | None = None, stalled: bool = False) -> None:
        self.settings = config.load(None).config
        self._registry = Registry(self.settings.plugins.disable)
        self._host = self._registry.host(host)
        self._cwd = cwd
        self._store = store.absolute() if store else None
        self._stalled = stalled

    def answer(self, content: bytes) -> Answer:
        started = time.time()
        try:
            request = dispatch.parse(self._host, content, client.surroundings(), self.settings)
            if request is None:
                return Answer()
            event = request.event.model_copy(update={"cwd": str(self._cwd.absolute())} if self._cwd else {})
            root = root_of_event(event)
        except Exception as error:
            fault = describe(error)
            return Answer(dispatch.word(self._host, "before_tool", {}, Outcome(faults=[fault]), self.settings), fault)
        if self.settings.leaves_alone(root):
            return Answer()
        if (reply := self._from_the_service(root, content)) is not None:
            return Answer(reply)
        try:
            workspace = dispatch.open_workspace(root, self._store, self._registry)
        except WorkspaceError as error:
            outcome, settings = dispatch.refusal(error, event), self.settings
        else:
            settings = workspace.config
            outcome = self._in_process(workspace, dispatch.with_deadline(event, settings, started))
        return Answer(dispatch.word(self._host, event.kind, request.payload, outcome, settings))

    def _from_the_service(self, root: Path, content: bytes) -> bytes | None:
        if not address.is_enabled() or self._cwd:
            return None
        if not self._stalled:
            with suppress(TimeoutError):
                return client.forward(root, self._host.name, self._store, content)
        # It may hang with the store's lock in its hand.
        with suppress(RollbackError):
            client.stop(root, politely=False)
        return None

    def _in_process(self, workspace: Workspace, event: Event) -> Outcome:
        work: Future[Outcome] = Future()
        work.set_running_or_notify_cancel()
        threading.Thread(target=lambda: work.set_result(dispatch.handle(workspace, event)), daemon=True).start()
        outcome = dispatch.wait(work, event)
        # Only now, or its first scan would keep this event waiting for the lock.
        if outcome.faults in ([], [dispatch.LATE]) and event.kind != "session_ended":
            self._start_service(workspace.root)
        return outcome

    def _start_service(self, root: Path) -> None:
        if address.is_enabled() and root.is_dir() and client.pid_of(root) is None:
            with suppress(OSError, subprocess.TimeoutExpired):
                client.launch(root, self._store).wait(_START_PATIENCE)

"""Answer the hooks of one workspace on a socket."""

import logging
import os
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from rollback_hooks import config
from rollback_hooks.base.errors import RollbackError
from rollback_hooks.base.serialize import to_json
from rollback_hooks.events import Event
from rollback_hooks.pipeline import handling as dispatch
from rollback_hooks.registry import Registry
from rollback_hooks.service import address
from rollback_hooks.service.freshness import Freshness
from rollback_hooks.service.midrun import cause_of_changes
from rollback_hooks.service.worker import Worker
from rollback_hooks.sessions.routing import root_of_event

_ROOM_FOR_FIELDS = 1 << 16
_log = logging.getLogger(__name__)


class Server:
    def __init__(self, root: Path, store: Path | None, leave: Callable[[], None]) -> None:
        """`leave` gives up the address, so that a successor can take it at once."""
        self._freshness = Freshness(root)
        self._registry = Registry(config.load(None).config.plugins.disable)
        self._registry.hosts()
        self._worker = Worker(root, store, self._registry)
        self._workspace = self._worker.store.core
        self._freshness.watch_store(self._workspace.store.folder)
        self._store = str(store) if store else None
        self._leave = leave
        self._last_event = time.monotonic()
        self._retired = threading.Event()
        self._spare_threads = threading.Semaphore(0)
        self._ours: tuple[str, str | None, str] | None = None

    def serve(self, listener: socket.socket) -> None:
        """Until it is idle, outdated or told to stop."""
        self._worker.start()
        self._worker.look_afresh()
        self._add_thread(listener)
        timeout = self._workspace.config.watch.idle_timeout
        while not self._retired.wait(max(self._last_event + timeout - time.monotonic(), 0)):
            if time.monotonic() - self._last_event >= timeout:
                if not self._is_needed():
                    self.retire()
                self._last_event = time.monotonic()
        self._worker.stop(patience=2)
        time.sleep(0.05)  # For the last replies to be sent.

    def retire(self) -> None:
        self._leave()
        self._retired.set()

    def _is_needed(self) -> bool:
        with suppress(RollbackError, OSError):
            at_work = self._worker.submit(lambda: cause_of_changes(self._workspace.store)).result(600)
            return at_work is not None and self._freshness.holds() and self._workspace.root.is_dir()
        return False

    def _accept(self, listener: socket.socket) -> None:
        """Starting a thread would cost each event a tenth of its time, so one is always waiting."""
        while True:
            connection, _ = listener.accept()
            if not self._spare_threads.acquire(blocking=False):
                self._add_thread(listener)
            self._converse(connection)
            self._spare_threads.release()

    def _add_thread(self, listener: socket.socket) -> None:
        threading.Thread(target=self._accept, args=(listener,), daemon=True).start()

    def _converse(self, connection: socket.socket) -> None:
        try:
            connection.settimeout(10)
            with connection.makefile("rb") as stream:
                fields, body = address.decode(stream.read(self._workspace.config.max_payload + _ROOM_FOR_FIELDS))
            reply = self._answer(fields, body, lambda: connection.sendall(address.WORKING))
            connection.sendall(address.PASS if reply is None else address.REPLY + reply)
        except OSError:
            pass  # The hook has gone, or will handle the event itself.
        except Exception:
            _log.exception("An event was passed on")
        finally:
            connection.close()

    def _answer(self, fields: dict[str, str], body: bytes, still_here: Callable[[], None]) -> bytes | None:
        if fields.get("do") == "status":
            return to_json({"full_scans": self._worker.watcher.problem, "store": self._workspace.folder}).encode()
        if fields.get("do") == "stop":
            self.retire()
            return b""
        if fields.get("do") != "hook" or fields.get("store") != self._store:
            return None
        if self._retired.is_set() or not self._freshness.holds() or not _is_our_python(fields.get("python")):
            self.retire()
            return None
        try:
            host = self._registry.host(fields.get("host", ""))
            request = dispatch.parse(host, body, fields, self._workspace.config)
        except RollbackError:
            return None
        if request is None:
            return b""
        # That command needs the agent's environment, and must not keep other agents' hooks waiting.
        if dispatch.runs_verify(request.event, self._workspace.config):
            return None
        return self._handle(request, still_here) if self._is_ours(request.event) else None

    def _is_ours(self, event: Event) -> bool:
        """Within a turn, an agent that stays in the root stays in this workspace."""
        origin = event.cwd, event.launched_in, event.session_id
        if origin == self._ours and event.tool_name:
            return True
        ours = root_of_event(event) == self._workspace.root
        self._ours = origin if ours and event.cwd == str(self._workspace.root) else None
        return ours

    def _handle(self, request: dispatch.Request, still_here: Callable[[], None]) -> bytes | None:
        workspace, kind = self._workspace, request.event.kind
        starts = kind in ("session_started", "turn_started")
        if starts and not self._freshness.holds(thoroughly=True):
            self.retire()
            return None
        self._last_event = time.monotonic()
        event = dispatch.with_deadline(request.event, workspace.config, time.time())
        outcome = dispatch.wait(self._worker.submit(lambda: dispatch.handle(workspace, event)), event, still_here)
        if starts:
            self._worker.look_afresh()
        stuck = time.monotonic() - self._worker.last_progress >= workspace.config.deadline
        # A fresh process may do better than one whose worker hangs, or whose store has failed.
        if outcome.faults and (stuck or outcome.faults != [dispatch.LATE]):
            self.retire()
        return dispatch.word(request.host, kind, request.payload, outcome, workspace.config)


def _is_our_python(executable: str | None) -> bool:
    """A hook from another installation wants that installation's code."""
    return executable is None or os.path.dirname(executable) == os.path.dirname(sys.executable)

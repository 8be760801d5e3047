"""Answer the hooks of one workspace on a socket."""

import logging
import os
import socket
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

from rollback_hooks.base.errors import RollbackError
from rollback_hooks.base.serialize import to_json
from rollback_hooks.events import Event, Outcome
from rollback_hooks.library.internal import InternalStore
from rollback_hooks.pipeline.handling import LATE, Pipeline, Request, runs_verify_command
from rollback_hooks.pipeline.runners import HandledElsewhere, Runner
from rollback_hooks.service import address
from rollback_hooks.service.freshness import Freshness
from rollback_hooks.service.midrun import cause_of_changes
from rollback_hooks.service.worker import Worker

_ROOM_FOR_FIELDS = 1 << 16
_STARTS = ("session_started", "turn_started")
_log = logging.getLogger(__name__)


class Server:
    def __init__(self, root: Path, store: Path | None, leave: Callable[[], None]) -> None:
        """`leave` gives up the address, so that a successor can take it at once."""
        self._freshness = Freshness(root)
        self._pipeline = Pipeline()
        self._worker = Worker(root, store, self._pipeline.registry)
        self._workspace = self._worker.store.core
        self._freshness.watch_store(self._workspace.store.folder)
        self._store = str(store) if store else None
        self._leave = leave
        self._last_event = time.monotonic()
        self._retired = threading.Event()
        self._spare_threads = threading.Semaphore(0)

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
            reply = self._answer(fields, body, connection)
            connection.sendall(address.PASS if reply is None else address.REPLY + reply)
        except OSError:
            pass  # The hook has gone, or will handle the event itself.
        except Exception:
            _log.exception("An event was passed on")
        finally:
            connection.close()

    def _answer(self, fields: dict[str, str], body: bytes, connection: socket.socket) -> bytes | None:
        """None passes the request back to the hook's own process."""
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
        runner = _ServiceRunner(self._worker, self._freshness, connection)
        try:
            reply = self._pipeline.handle(Request(fields.get("host", ""), body, fields), runner)
        except (HandledElsewhere, RollbackError):
            reply = None
        if runner.has_served:
            self._last_event = time.monotonic()
        if runner.wants_a_new_process:
            self.retire()
        # Only the hook's own process can complain on its standard error.
        return None if reply is None or reply.is_about_an_unreadable_event else reply.content


class _ServiceRunner(Runner):
    """Runs one event on the service's worker."""

    def __init__(self, worker: Worker, freshness: Freshness, connection: socket.socket) -> None:
        self._worker = worker
        self._freshness = freshness
        self._connection = connection
        self.has_served = False
        self.wants_a_new_process = False

    def open_store(self, root: Path, event: Event) -> InternalStore:
        store = self._worker.store
        # The [verify] command needs the agent's environment, and must not keep other agents' hooks waiting.
        if root != store.workspace or runs_verify_command(event, store.core.config):
            raise HandledElsewhere
        if event.kind in _STARTS and not self._freshness.holds(thoroughly=True):
            self.wants_a_new_process = True
            raise HandledElsewhere
        self.has_served = True
        return store

    def start(self, work: Callable[[], None]) -> Future[None]:
        return self._worker.submit(work)

    def keep_waiting(self) -> None:
        self._connection.sendall(address.WORKING)

    def finish(self, event: Event, outcome: Outcome) -> None:
        if event.kind in _STARTS:
            self._worker.look_afresh()
        is_stuck = time.monotonic() - self._worker.last_progress >= self._worker.store.core.config.deadline
        # A fresh process may do better than one whose worker hangs, or whose store has failed.
        self.wants_a_new_process = bool(outcome.faults) and (is_stuck or outcome.faults != [LATE])


def _is_our_python(executable: str | None) -> bool:
    """A hook from another installation wants that installation's code."""
    return executable is None or os.path.dirname(executable) == os.path.dirname(sys.executable)

"""Answer the hooks of one store's roots on a socket."""

import json
import logging
import os
import socket
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from rollback_hooks.base.errors import RollbackError
from rollback_hooks.base.model import config
from rollback_hooks.base.model.events import Event, Outcome
from rollback_hooks.base.model.serialize import to_json
from rollback_hooks.base.system.locations import LOOSE, Root, real
from rollback_hooks.history.sessions.running_calls import seems_to_run
from rollback_hooks.history.sessions.tracking import KILLED
from rollback_hooks.hooks.builtin.hook_files import files_at_risk_from
from rollback_hooks.hooks.builtin.verify_command import runs_verify_command
from rollback_hooks.hooks.pipeline.handling import Pipeline, Request
from rollback_hooks.hooks.pipeline.runners import HandledElsewhere, Runner
from rollback_hooks.hooks.service import address
from rollback_hooks.hooks.service.agent_exit_monitor import AgentExitMonitor
from rollback_hooks.hooks.service.freshness import Freshness
from rollback_hooks.hooks.service.hook_file_monitor import HookFileMonitor
from rollback_hooks.hooks.service.midrun import cause_of_changes
from rollback_hooks.hooks.service.workers import Worker, Workers
from rollback_hooks.hosts.settings.hook_repair import HookFile
from rollback_hooks.library.internal import InternalStore
from rollback_hooks.workspace.background import wait_for_copies
from rollback_hooks.workspace.store import open_store
from rollback_hooks.workspace.workspace import Workspace

_STORE_CHECK_INTERVAL = 10.0
"""How often, in seconds, the service checks that its store is still there."""
_ROOM_FOR_FIELDS = 1 << 16
_STARTS = ("session_started", "turn_started")
_log = logging.getLogger(__name__)


class Server:
    def __init__(
        self,
        root: Path,
        store: Path | None,
        leave: Callable[[], None],
        advertise: Callable[[Path], None],
        run_command: Callable[[bytes], bytes | None],
    ) -> None:
        """Open the store, and prepare to serve.

        `leave` gives up the address, so that a successor can take it. `advertise` adds an address for a folder.
        `run_command` answers a command that only reads.
        """
        self._freshness = Freshness()
        self._pipeline = Pipeline()
        self._first_root = Root.at(root, None if root == LOOSE else store)
        open_store(self._first_root.store, root).close()
        self._config = config.load(root).config
        self._workers = Workers(self._first_root.store, self._pipeline.registry)
        self._store = str(store) if store else None
        self._hook_monitor = HookFileMonitor()
        self._exit_monitor = AgentExitMonitor(self._end_session_of)
        self._leave = leave
        self._run_command = run_command
        self._advertise = cache(advertise)
        self._last_event = time.monotonic()
        self._retired = threading.Event()
        self._spare_threads = threading.Semaphore(0)

    def serve(self, listener: socket.socket) -> None:
        """Answer requests until the service is idle, outdated or told to stop."""
        first = self._workers.get(self._first_root)
        first.submit(lambda: self._guard_hooks_from_open_calls(first.store.core))
        first.queue_full_scan()
        self._add_thread(listener)
        timeout = self._config.watch.idle_timeout
        while not self._retired.wait(min(max(self._last_event + timeout - time.monotonic(), 0), _STORE_CHECK_INTERVAL)):
            if not self._first_root.store.exists() or not first.freshness.has_its_store():
                break
            if self._workers.have_lost_their_roots() or address.is_taken_over(self._first_root.path):
                self.retire()
            if time.monotonic() - self._last_event >= timeout:
                if not self._freshness.holds() or not any(map(_is_needed, self._workers.all())):
                    self.retire()
                self._last_event = time.monotonic()
        self._workers.stop(timeout=2)
        for worker in self._workers.all():
            wait_for_copies(worker.store.path)
        time.sleep(0.05)  # The last replies need time to be sent.

    def _guard_hooks_from_open_calls(self, workspace: Workspace) -> None:
        """Guard our hooks against the calls that are already open.

        The call whose "before" has started this service may be running already.
        """
        for call in filter(seems_to_run, workspace.store.calls.under_way()):
            self._hook_monitor.keep(call.session, call.fingerprint, call.started, files_at_risk_from(workspace, call))

    def retire(self) -> None:
        self._leave()
        self._retired.set()

    def _accept(self, listener: socket.socket) -> None:
        """Accept connections, and answer each on this thread.

        Starting a thread would cost each event a tenth of its time, so one is always waiting.
        """
        while True:
            connection, _ = listener.accept()
            if not self._spare_threads.acquire(blocking=False):
                self._add_thread(listener)
            self._serve_connection(connection)
            self._spare_threads.release()

    def _add_thread(self, listener: socket.socket) -> None:
        threading.Thread(target=self._accept, args=(listener,), daemon=True).start()

    def _serve_connection(self, connection: socket.socket) -> None:
        try:
            connection.settimeout(10)
            with connection.makefile("rb") as stream:
                fields, body = address.decode(stream.read(self._config.max_payload + _ROOM_FOR_FIELDS))
            reply = self._answer(fields, body, connection)
            connection.sendall(address.PASS if reply is None else address.REPLY + reply)
        except OSError:
            pass  # The hook has gone, or will handle the event itself.
        except Exception:
            _log.exception("An event was passed on")
        finally:
            connection.close()

    def _answer(self, fields: dict[str, str], body: bytes, connection: socket.socket) -> bytes | None:
        """Return the reply, or None to pass the request back to the hook's own process."""
        if fields.get("do") == "status":
            problems = (worker.watcher.problem for worker in self._workers.all() if worker.watches)
            return to_json({"full_scans": next(filter(None, problems), None), "store": self._first_root.store}).encode()
        if fields.get("do") == "stop":
            self.retire()
            return b""
        if fields.get("do") in ("command", "state"):
            is_current = self._freshness.holds() and _is_our_python(fields.get("python")) and not self._retired.is_set()
            return None if not is_current else self._run_command(body) if body else self._state_of(fields)
        if fields.get("do") != "hook" or fields.get("store") != self._store:
            return None
        if self._retired.is_set() or not self._freshness.holds() or not _is_our_python(fields.get("python")):
            self.retire()
            return None
        runner = self._runner(connection)
        try:
            reply = self._pipeline.handle(Request(fields.get("host", ""), body, fields), runner)
        except (HandledElsewhere, RollbackError):
            reply = None
        if runner.event:
            self._exit_monitor.follow(runner.event)
        if runner.served_folder and not self._retired.is_set():
            self._last_event = time.monotonic()
            self._advertise(runner.served_folder)
        if runner.wants_a_new_process:
            self.retire()
        # Only the hook's own process can complain on its standard error.
        return None if reply is None or reply.is_about_an_unreadable_event else reply.content

    def _state_of(self, fields: dict[str, str]) -> bytes | None:
        for worker in self._workers.of(Root(Path(fields["root"]), Path(fields["of_store"]))):
            if worker.watches and worker.freshness.holds():
                return worker.submit(partial(worker.encoded_state, exact_git="exact_git" in fields)).result()
        return None

    def _runner(self, connection: socket.socket | None) -> "_ServiceRunner":
        runner = _ServiceRunner(
            self._workers, self._first_root.store, self._freshness, self._hook_monitor, self._exit_monitor, connection
        )
        runner.store_folder = Path(self._store) if self._store else None
        return runner

    def _end_session_of(self, call: Event) -> None:
        """End the session of an agent that has died. Otherwise its open call would own all later changes."""
        payload = call.model_dump(include={"agent", "session_id", "cwd", "launched_in"})
        payload |= {"event": "session_ended", "reason": KILLED}
        with suppress(HandledElsewhere, RollbackError):
            self._pipeline.handle(Request("generic", json.dumps(payload).encode(), {}), self._runner(None))


def _is_needed(worker: Worker) -> bool:
    workspace = worker.store.core
    with suppress(RollbackError, OSError):
        if worker.watches and worker.freshness.holds() and workspace.root.is_dir():
            return worker.submit(lambda: cause_of_changes(workspace.store)).result(600) is not None
    return False


class _ServiceRunner(Runner):
    """A runner that handles one event on the service's workers."""

    def __init__(
        self,
        workers: Workers,
        store: Path,
        freshness: Freshness,
        hook_monitor: HookFileMonitor,
        exit_monitor: AgentExitMonitor,
        connection: socket.socket | None,
    ) -> None:
        self._workers = workers
        self._store = store
        self._freshness = freshness
        self._hook_monitor = hook_monitor
        self._exit_monitor = exit_monitor
        self._connection = connection
        """The connection to the hook that waits, or None for an event that the service has made up."""
        self._in_use: dict[Root, Worker] = {}
        self.event: Event | None = None
        """The event, once it has been handled."""
        self.served_folder: Path | None = None
        self.wants_a_new_process = False

    def accept(self, own: Root, event: Event) -> None:
        if own.store != self._store:
            raise HandledElsewhere
        is_outdated = any(worker.watches and not worker.freshness.holds() for worker in self._workers.of(own))
        if is_outdated or (event.kind in _STARTS and not self._freshness.holds(thoroughly=True)):
            self.wants_a_new_process = True
            raise HandledElsewhere
        self._own = self._in_use[own] = self._workers.get(own)
        # The [verify] command needs the agent's environment, and must not keep other agents' hooks waiting.
        if runs_verify_command(event, self._own.store.core.config):
            raise HandledElsewhere
        self.served_folder = real(event.cwd) if own.path == LOOSE else own.path

    def open_store(self, root: Root) -> InternalStore:
        if root not in self._in_use:
            self._in_use[root] = self._workers.get(root)
        return self._in_use[root].store

    def start(self, root: Root, work: Callable[[], None]) -> Future[None]:
        return self._in_use[root].submit(work)

    def keep_waiting(self) -> None:
        if self._connection:
            self._connection.sendall(address.WORKING)

    def agent_pid(self, event: Event, program: str | None) -> int | None:
        return self._exit_monitor.watch_agent(event, self._connection, program) if self._connection else None

    def keep_hooks(self, event: Event, files: dict[HookFile, bool]) -> None:
        self._hook_monitor.follow(event, files)

    def finish(self, event: Event, outcome: Outcome, *, has_failed: bool) -> None:
        self.event = event
        if event.kind in ("before_tool", "after_tool"):
            outcome.warnings += self._own.watcher.news()
        if event.kind in _STARTS:
            for worker in {self._own, *self._workers.of_other_stores()}:
                worker.queue_full_scan()
        idle_since = time.monotonic() - self._own.store.core.config.deadline
        is_stuck = any(worker.last_progress <= idle_since for worker in self._in_use.values())
        # A fresh process may do better than one whose worker hangs, or whose store has failed.
        self.wants_a_new_process = bool(outcome.faults) and (is_stuck or has_failed)


def _is_our_python(executable: str | None) -> bool:
    """Return whether the hook runs in our own installation.

    A hook from another installation wants that installation's code.
    """
    return executable is None or os.path.dirname(executable) == os.path.dirname(sys.executable)

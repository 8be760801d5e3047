"""A service's workers: one for each root that its agents touch, so that a long job in one holds up no other."""

import logging
import os
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from rollback_hooks.base.model import config
from rollback_hooks.base.system.locations import LOOSE, Root
from rollback_hooks.hooks.service.freshness import RootFreshness
from rollback_hooks.hooks.service.midrun import Debounce, cause_of_changes, checkpoint_during, has_missed_a_change
from rollback_hooks.hooks.service.watcher import Watcher
from rollback_hooks.library.internal import InternalStore
from rollback_hooks.library.registry import Registry
from rollback_hooks.workspace.scan import state_message
from rollback_hooks.workspace.store.checkpoints import Cause

_TIDY_AFTER = 1.0
_log = logging.getLogger(__name__)
_log.addHandler(logging.NullHandler())  # Inside `run`, standard error is the command's.

T = TypeVar("T")


class Worker:
    def __init__(self, root: Path, store_folder: Path | None, registry: Registry, *, watches: bool = True) -> None:
        """Prepare a worker.

        Unless it `watches`, it only keeps the store open, and each checkpoint scans all that it covers.
        """
        self.watches = watches
        self.freshness = RootFreshness(root)
        self.last_event = time.monotonic()
        settings = config.load(root)
        self.watcher = Watcher(root, self._changed, lambda: self._debounce.set_aside(), scan=settings.config.watch.scan)
        self.store = InternalStore(
            root,
            store_folder,
            settings,
            registry=registry,
            progress=self._note_progress,
            watching=self.watcher if watches else None,
        )
        self._workspace = workspace = self.store.core
        self._jobs: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._debounce = Debounce(workspace.config.watch)
        self._tidy_at: float | None = None
        self._copy_at: float | None = None
        self._no_full_scan_before = 0.0
        self._thread = threading.Thread(target=self._run, daemon=True)
        self.last_progress = time.monotonic()

    def start(self) -> None:
        if self.watches:
            self._jobs.put(self.watcher.start)
        self._thread.start()

    def stop(self, timeout: float | None = None) -> None:
        self._jobs.put(None)
        self._thread.join(timeout)

    def submit(self, job: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()

        def run() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(job())
                except Exception as error:
                    future.set_exception(error)

        self._jobs.put(run)
        return future

    def queue_full_scan(self) -> None:
        """Scan everything now, while the model thinks, so that its first tool call need not."""
        if self.watches:
            self._jobs.put(self._scan_everything)

    def _scan_everything(self) -> None:
        workspace = self._workspace
        if self.watcher.has_failed:
            self.watcher.start()
        # The start of a service, of a session and of its first turn each ask for one, within moments.
        elif time.monotonic() < self._no_full_scan_before:
            return
        with workspace.recording():
            started, state = time.monotonic(), workspace.scan(everything=True)
            self._no_full_scan_before = 2 * time.monotonic() - started
            if workspace.store.checkpoints.latest() is None:
                workspace.record(state, Cause("watch"))
            elif has_missed_a_change(workspace.store, state):
                self._debounce.changed()

    def encoded_state(self, *, exact_git: bool) -> bytes:
        with self._workspace.store.lock():
            return state_message.encode(self._workspace.store, self._workspace.scan(exact_git=exact_git))

    def _changed(self) -> None:
        if self._debounce.changed():
            self._jobs.put(_wake)

    def _note_progress(self, *_: object) -> None:
        self.last_progress = time.monotonic()

    def _run(self) -> None:
        self._attempt(self._open_the_store)
        while (job := self._next()) is not None:
            self._note_progress()
            self._attempt(job)
            self._debounce.settle(recorded=self._workspace.last_scan_is_recorded)
            if job not in (_wake, self._tidy, self._copy_busy_files):
                self._tidy_at = time.monotonic() + _TIDY_AFTER
                self._attempt(lambda: self._workspace.store.database.catch_up_if_far_behind())
        self._attempt(self.watcher.stop)
        self._attempt(self._workspace.save_cache)
        self._workspace.pool.close()

    def _open_the_store(self) -> None:
        self._workspace.store.database.put_off_upkeep()
        self.freshness.watch_store(self._workspace.folder)

    def _next(self) -> Callable[[], object] | None:
        """Return the next job, or None to stop. With nothing due, this blocks, so that an idle service uses no CPU."""
        while True:
            chores = [
                (self._debounce.due, self._take_midrun_checkpoint),
                (self._tidy_at, self._tidy),
                (self._copy_at, self._copy_busy_files),
            ]
            scheduled = [(due, chore) for due, chore in chores if due is not None]
            due, chore = min(scheduled, key=lambda pair: pair[0], default=(None, None))
            wait = None if due is None else due - time.monotonic()
            with suppress(queue.Empty):
                return self._jobs.get(timeout=None if wait is None else max(wait, 0))
            if wait is not None and wait <= 0:
                return chore

    def _attempt(self, job: Callable[[], object]) -> None:
        try:
            job()
        except Exception:
            # The next hook meets the same fault, and has a user to tell.
            _log.exception("A background job failed")

    def _take_midrun_checkpoint(self) -> None:
        started = time.monotonic()
        self._debounce.reset()
        checkpoint_during(self._workspace)
        self._debounce.delay_next(started)
        self._poll_if_watching_failed()

    def _poll_if_watching_failed(self) -> None:
        """Schedule another scan if watching has failed, since only scans then find what a long command does."""
        if self.watcher.has_failed and cause_of_changes(self._workspace.store):
            self._debounce.changed()

    def _tidy(self) -> None:
        self._tidy_at = None
        self._poll_if_watching_failed()
        self._workspace.save_cache()
        self._workspace.store.database.catch_up_on_upkeep()
        due = self._workspace.scanner.busy_files.next_copy_at() if self.watches else None
        self._copy_at = None if due is None else time.monotonic() + (due - time.time_ns()) / 1e9 + _TIDY_AFTER

    def _copy_busy_files(self) -> None:
        """Copy the busy files once after the last event, so that the next call gets no copy from before a pause."""
        self._copy_at = None
        self._workspace.scan()


def _wake() -> None:
    """Do nothing. Queuing this job makes the worker check again what is due."""


_KEPT_AFTER_REMOVAL = 60.0


class Workers:
    """The workers of one service. Each watches its root, even one that has a service of its own."""

    def __init__(self, store: Path, registry: Registry) -> None:
        self._store = store
        self._registry = registry
        self._by_root: dict[Root, Worker] = {}
        self._lock = threading.Lock()

    def all(self) -> list[Worker]:
        return list(self._by_root.values())

    def of(self, root: Root) -> list[Worker]:
        """Return the worker that is running for this root, as a list of at most one."""
        return [worker] if (worker := self._by_root.get(root)) else []

    def of_other_stores(self) -> list[Worker]:
        return [worker for root, worker in list(self._by_root.items()) if root.store != self._store]

    def have_lost_their_roots(self) -> bool:
        """Return whether each root of the service's own store has been deleted or moved."""
        own = [root.path for root in list(self._by_root) if root.store == self._store]
        return not any(map(os.path.isdir, own))

    def get(self, root: Root) -> Worker:
        with self._lock:
            worker = self._by_root.get(root)
            if worker is None or not worker.freshness.holds():
                self._stop_the_unused(also=root)
                worker = self._by_root[root] = Worker(root.path, root.store, self._registry, watches=root.path != LOOSE)
                worker.start()
            worker.last_event = time.monotonic()
            return worker

    def _stop_the_unused(self, also: Root) -> None:
        for root, worker in list(self._by_root.items()):
            idle_limit = worker.store.core.config.watch.idle_timeout if root.path.is_dir() else _KEPT_AFTER_REMOVAL
            if root == also or time.monotonic() - worker.last_event > max(idle_limit, _KEPT_AFTER_REMOVAL):
                self._by_root.pop(root).stop(timeout=0)

    def stop(self, timeout: float) -> None:
        give_up = time.monotonic() + timeout
        for worker in self.all():
            worker.stop(max(give_up - time.monotonic(), 0))

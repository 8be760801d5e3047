"""A service's workers: one for each root that its agents touch, so that a long job in one holds up no other."""

import os
import threading
import time
from pathlib import Path

from rollback_hooks.base.system.locations import LOOSE, Root
from rollback_hooks.hooks.service.worker import Worker
from rollback_hooks.library.registry import Registry

_KEPT_AFTER_REMOVAL = 60.0


class Workers:
    """Only the roots of the service's own store are watched. Another repository may have a service of its own."""

    def __init__(self, store: Path, registry: Registry) -> None:
        self._store = store
        self._registry = registry
        self._by_root: dict[Root, Worker] = {}
        self._lock = threading.Lock()

    def all(self) -> list[Worker]:
        return list(self._by_root.values())

    def of(self, root: Root) -> list[Worker]:
        """The one that is running for this root, if any."""
        return [worker] if (worker := self._by_root.get(root)) else []

    def have_lost_their_roots(self) -> bool:
        """Return whether each root of the service's own store has been deleted or moved."""
        own = [root.path for root in list(self._by_root) if root.store == self._store]
        return not any(map(os.path.isdir, own))

    def get(self, root: Root) -> Worker:
        with self._lock:
            worker = self._by_root.get(root)
            if worker is None or not worker.freshness.holds():
                self._stop_the_unused(also=root)
                watches = root.store == self._store and root.path != LOOSE
                worker = self._by_root[root] = Worker(root.path, root.store, self._registry, watches=watches)
                worker.start()
            worker.last_event = time.monotonic()
            return worker

    def _stop_the_unused(self, also: Root) -> None:
        for root, worker in list(self._by_root.items()):
            patience = worker.store.core.config.watch.idle_timeout if root.path.is_dir() else _KEPT_AFTER_REMOVAL
            if root == also or time.monotonic() - worker.last_event > max(patience, _KEPT_AFTER_REMOVAL):
                self._by_root.pop(root).stop(patience=0)

    def stop(self, patience: float) -> None:
        give_up = time.monotonic() + patience
        for worker in self.all():
            worker.stop(max(give_up - time.monotonic(), 0))

"""Where the pipeline's work on a store runs. This is all that differs between its callers."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path

from rollback_hooks.base.model import config
from rollback_hooks.base.model.events import Event, Outcome
from rollback_hooks.base.system.locations import Root
from rollback_hooks.hosts.settings.hook_repair import HookFile
from rollback_hooks.library.internal import InternalStore
from rollback_hooks.library.registry import Registry


class HandledElsewhere(Exception):
    """A runner raises this to leave an event to another process. `reply` holds its answer, if any."""

    def __init__(self, reply: bytes | None = None) -> None:
        self.reply = reply


class Runner(ABC):
    store_folder: Path | None = None
    """The hook's --store."""

    def accept(self, own: Root, event: Event) -> None:  # noqa: B027
        """Called first, with the root in which the agent stands. Only this may raise HandledElsewhere."""

    @abstractmethod
    def open_store(self, root: Root) -> InternalStore: ...

    @abstractmethod
    def start(self, root: Root, work: Callable[[], None]) -> Future[None]:
        """Run `work` on the one thread that may use this root's store."""

    def agent_pid(self, event: Event, program: str | None) -> int | None:
        """Return the process of the agent that begins this call, if it can be found. `program` is its usual name."""
        return None

    def keep_waiting(self) -> None:  # noqa: B027
        """Called several times a second until the work is done."""

    def keep_hooks(self, event: Event, files: dict[HookFile, bool]) -> None:  # noqa: B027
        """Called for each event. Before a call, `files` are those from which it could take our hooks, and whether
        it visibly reaches each.
        """

    def finish(self, event: Event, outcome: Outcome, *, has_failed: bool) -> None:  # noqa: B027
        """Called once the outcome is known, and before the reply. An event that was only late has not failed."""


class ThreadRunner(Runner):
    """Opens each store for one event, and works on new threads."""

    def __init__(self, registry: Registry, store_folder: Path | None = None) -> None:
        self._registry = registry
        self.store_folder = store_folder
        self._opened: list[InternalStore] = []

    def open_store(self, root: Root) -> InternalStore:
        self._opened.append(InternalStore(root.path, root.store, config.load(root.path), registry=self._registry))
        return self._opened[-1]

    def start(self, root: Root, work: Callable[[], None]) -> Future[None]:
        return start_thread(work)

    def close(self) -> None:
        for store in self._opened:
            store.close()


def start_thread(work: Callable[[], None]) -> Future[None]:
    """Return the future of `work` on a new thread. Unlike an executor's, it lets the process exit."""
    done: Future[None] = Future()
    done.set_running_or_notify_cancel()

    def run() -> None:
        try:
            work()
        except BaseException as error:
            done.set_exception(error)
        else:
            done.set_result(None)

    threading.Thread(target=run, daemon=True).start()
    return done

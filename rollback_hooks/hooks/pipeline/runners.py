"""Runners decide where the pipeline's work on a store runs. That is all that differs between its callers."""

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
    """A runner's signal that another process handles the event. `reply` holds that process's answer, if any."""

    def __init__(self, reply: bytes | None = None) -> None:
        self.reply = reply


class Runner(ABC):
    store_folder: Path | None = None
    """The hook's --store."""

    def accept(self, own: Root, event: Event) -> None:  # noqa: B027
        """Accept an event in the agent's own root.

        The pipeline calls this first, and only this may raise HandledElsewhere.
        """

    @abstractmethod
    def open_store(self, root: Root) -> InternalStore: ...

    @abstractmethod
    def start(self, root: Root, work: Callable[[], None]) -> Future[None]:
        """Run `work` on the one thread that may use this root's store."""

    def agent_pid(self, event: Event, program: str | None) -> int | None:
        """Return the process of the agent that begins this call, if it can be found. `program` is its usual name."""
        return None

    def keep_waiting(self) -> None:  # noqa: B027
        """Tell the sender that the work goes on. The pipeline calls this several times a second."""

    def keep_hooks(self, event: Event, files: dict[HookFile, bool]) -> None:  # noqa: B027
        """Guard our hooks during a call.

        The pipeline calls this for each event. Before a call, `files` maps each file from which the call could take our
        hooks to whether the call visibly reaches it.
        """

    def finish(self, event: Event, outcome: Outcome, *, has_failed: bool) -> None:  # noqa: B027
        """Act on the outcome before the reply is sent. An event that was only late has not failed."""


class ThreadRunner(Runner):
    """A runner that opens each store for one event, and works on new threads."""

    def __init__(self, registry: Registry, store_folder: Path | None = None) -> None:
        self._registry = registry
        self.store_folder = store_folder
        self._opened: list[InternalStore] = []
        self._started: list[Future[None]] = []

    def open_store(self, root: Root) -> InternalStore:
        self._opened.append(InternalStore(root.path, root.store, config.load(root.path), registry=self._registry))
        return self._opened[-1]

    def start(self, root: Root, work: Callable[[], None]) -> Future[None]:
        self._started.append(start_thread(work))
        return self._started[-1]

    def close(self) -> None:
        """Close the stores once no step uses them. Closing one under a late step can crash the interpreter."""
        if late := next((work for work in self._started if not work.done()), None):
            late.add_done_callback(lambda _: self.close())
            return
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

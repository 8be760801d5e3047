"""Handle an event in the hook's own process, unless the workspace's service will."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

from rollback_hooks.base.errors import RollbackError
from rollback_hooks.base.model.events import Event, Outcome
from rollback_hooks.base.system.agent_process import nearest_ancestor_named
from rollback_hooks.base.system.locations import Root
from rollback_hooks.hooks.pipeline.handling import Pipeline, Reply, Request
from rollback_hooks.hooks.pipeline.runners import HandledElsewhere, ThreadRunner
from rollback_hooks.hooks.service import address, client
from rollback_hooks.library.registry import Registry

_START_TIMEOUT = 3.0


def handle_locally(pipeline: Pipeline, request: Request, store_folder: Path | None, *, service_hangs: bool) -> Reply:
    """Return the reply to a request that has reached the hook's own process.

    `service_hangs` says that the shim has already waited for the service in vain.
    """
    try:
        return pipeline.handle(request, _LocalRunner(pipeline.registry, store_folder, request, service_hangs))
    except HandledElsewhere as by_the_service:
        return Reply(by_the_service.reply or b"")


class _LocalRunner(ThreadRunner):
    def __init__(self, registry: Registry, store_folder: Path | None, request: Request, service_hangs: bool) -> None:
        super().__init__(registry, store_folder)
        self._request = request
        self._service_hangs = service_hangs

    def accept(self, own: Root, event: Event) -> None:
        self._root = own.path
        if address.is_enabled() and not self._request.cwd and (reply := self._ask_the_service()) is not None:
            raise HandledElsewhere(reply)

    def agent_pid(self, event: Event, program: str | None) -> int | None:
        return nearest_ancestor_named(program, os.getppid()) if program else None

    def _ask_the_service(self) -> bytes | None:
        if not self._service_hangs:
            with suppress(TimeoutError):
                return client.forward(self._root, self._request.host, self.store_folder, self._request.content)
        # A service that hangs may be holding the store's lock.
        with suppress(RollbackError):
            client.stop(self._root, politely=False)
        return None

    def finish(self, event: Event, outcome: Outcome, *, has_failed: bool) -> None:
        """Start the service. If it started earlier, its first scan would keep this event waiting for the lock."""
        is_wanted = address.is_enabled() and not has_failed and event.kind != "session_ended"
        if is_wanted and self._root.is_dir() and client.pid_of(self._root) is None:
            with suppress(OSError, subprocess.TimeoutExpired):
                client.launch(self._root, self.store_folder).wait(_START_TIMEOUT)

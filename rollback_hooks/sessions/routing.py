"""Which workspace an agent's event, or a command, belongs to."""

import os
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from rollback_hooks.base import locations
from rollback_hooks.base.errors import StoreError
from rollback_hooks.events import Event
from rollback_hooks.sessions.authorship import call_that_runs_us
from rollback_hooks.store import OpenStore


def root_of_event(event: Event) -> Path:
    cwd = Path(event.cwd)
    if event.launched_in:
        return locations.find_root(cwd, Path(event.launched_in))
    return _outer(locations.find_root(cwd), lambda store: store.calls.knows_session(event.session_id))


def root_of_command(cwd: Path) -> Path:
    """A command that an agent runs inside a nested repository follows the agent's workspace."""

    def runs_us(store: OpenStore) -> bool:
        # Hosts put the session's id into their shell's environment, each under a name of its own.
        sessions = {call.session_id for call in store.calls.under_way()}
        return call_that_runs_us(store) is not None or not sessions.isdisjoint(os.environ.values())

    return _outer(locations.find_root(cwd), runs_us)


def _outer(root: Path, claims: Callable[[OpenStore], bool]) -> Path:
    for outer in locations.enclosing_workspaces(root):
        with suppress(StoreError), closing(OpenStore(locations.store_for(outer))) as store:
            if claims(store):
                return outer
    return root

"""Track when a real event of each agent last arrived in a root, which is the only proof that its hooks run."""

import time

from rollback_hooks.base.model.events import Event
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.workspace import Workspace

DOCTOR_SESSION = "doctor-"
"""The prefix of the session ids that `doctor` makes up."""
_PRECISION = 30 * 10**9
"""The least time between two stored arrivals, in nanoseconds. Storing every one would cost a transaction per event."""


def note_arrival(workspace: Workspace, event: Event) -> None:
    store, key, now = workspace.store, f"last event of {event.agent}", time.time_ns()
    if (
        not event.session_id.startswith(DOCTOR_SESSION)
        and abs(now - (store.database.get(key, store.root) or 0)) > _PRECISION
    ):
        with store.transaction():
            store.database.set(key, now, store.root)


def last_arrival(store: StoreTables, agent: str) -> int | None:
    """Return when the agent's last event arrived, or None if none has."""
    arrival: int | None = store.database.get(f"last event of {agent}", store.root)
    return arrival

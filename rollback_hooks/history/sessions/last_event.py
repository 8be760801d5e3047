"""Track when a real event of each agent last arrived in a root, which is the only proof that its hooks run."""

import hashlib
import os
import secrets
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from rollback_hooks.base.model.events import Event
from rollback_hooks.base.system.files import read_if_present
from rollback_hooks.history.sessions.tracking import session_of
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


def has_lost_its_store(workspace: Workspace, event: Event) -> bool:
    """Return whether the session had another store here before. This is True only once.

    The evidence lies among the temporary files, since all of our data folder may have gone with the store.
    """
    store, session = workspace.store, session_of(event)
    folder = Path(tempfile.gettempdir(), f"rollback-sessions-{os.geteuid()}")
    note = folder / hashlib.sha256(ascii((*session, store.folder)).encode()).hexdigest()[:32]
    if event.kind == "session_ended":
        with suppress(OSError):
            note.unlink()
        return False
    if event.session_id.startswith(DOCTOR_SESSION) or not store.notices.first_time(session, "knows this store"):
        return False
    with store.transaction():
        store.database.set("identity", identity := store.database.get("identity") or secrets.token_hex(8))
    with suppress(OSError):
        folder.mkdir(0o700, exist_ok=True)
        if folder.lstat().st_uid == os.geteuid():
            earlier = read_if_present(note)
            note.write_text(identity)
            return event.kind != "session_started" and earlier not in (None, identity.encode())
    return False


def last_arrival(store: StoreTables, agent: str) -> int | None:
    """Return when the agent's last event arrived, or None if none has."""
    arrival: int | None = store.database.get(f"last event of {agent}", store.root)
    return arrival

"""Pass a state from the service, whose watcher knows what has changed, to a command that would have to scan it all."""

import json
from dataclasses import astuple

from rollback_hooks.workspace.scan.notes import Notes, Skipped
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store import StoreTables


def _stamp(store: StoreTables) -> str:
    """Return a value that changes when a newer state is recorded, or when objects may have left the store."""
    latest = store.checkpoints.latest()
    return repr((store.database.get("cache_epoch"), latest and latest.seq, store.restores.undo_cursor().tree))


def encode(store: StoreTables, state: State) -> bytes:
    """Return the message for a state. Hold the lock from its scan on."""
    digests = [digest and digest.hex() for digest in (state.tree, state.notes_digest, state.git)]
    return json.dumps([_stamp(store), *digests, list(map(astuple, state.problems)), state.warnings]).encode()


def decode(store: StoreTables, message: bytes) -> State | None:
    """Return the state, or None if the store has moved on since."""
    stamp, tree, notes, git, problems, warnings = json.loads(message)
    if stamp != _stamp(store):
        return None
    return State(
        bytes.fromhex(tree),
        Notes.decode(store.objects.read(bytes.fromhex(notes))),
        bytes.fromhex(notes),
        [Skipped(*problem) for problem in problems],
        bytes.fromhex(git) if git else None,
        warnings,
    )

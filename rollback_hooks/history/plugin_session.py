"""`Session`, which each event's hooks are handed. docs/plugins.md is its reference."""

from dataclasses import replace

from rollback_hooks.base.model.events import Event
from rollback_hooks.base.model.records import Call
from rollback_hooks.history.changes.authorship import own_edits
from rollback_hooks.history.changes.work import full_name
from rollback_hooks.history.sessions.tracking import session_of
from rollback_hooks.workspace.scan.record import CheckpointResult
from rollback_hooks.workspace.store.checkpoints import Cause
from rollback_hooks.workspace.workspace import Workspace


class Session:
    """The agent's session, as of one event. Use it only until the hook returns."""

    def __init__(self, workspace: Workspace, event: Event) -> None:
        self._workspace = workspace
        self._event = event
        self._key = session_of(event)

    def _turn_id(self) -> str | None:
        store = self._workspace.store
        return store.turns.latest_id(self._key) or next(
            (call.turn_id for call in store.calls.of_session(self._key, limit=1)), None
        )

    @property
    def turn(self) -> str:
        """The current turn's full name, which `Store.undo_turn` takes."""
        return full_name("turn", self._key, self._turn_id())

    def calls_with_edits(self) -> list[Call]:
        """Return the current turn's calls that changed files, newest first."""
        store = self._workspace.store
        return [call.to_public() for call in store.calls.of_turn(self._key, self._turn_id()) if own_edits(store, call)]

    def first_time(self, subject: str) -> bool:
        """Return True only once in this session for each subject, whichever process asks."""
        return self._workspace.store.notices.first_time(self._key, subject)

    def create_checkpoint(self) -> CheckpointResult:
        """Save the workspace in this session's name, and return the checkpoint."""
        cause = Cause("hook", session=self._key, turn_id=self._turn_id(), subject=self._event.kind)
        if self._event.kind == "turn_ended":
            cause = replace(cause, phase="after", subject="turn end")
        return self._workspace.checkpoint(cause).to_public()

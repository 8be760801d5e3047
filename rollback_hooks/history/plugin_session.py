"""`Session`, which each event's hooks are handed. docs/plugins.md is its reference."""

from dataclasses import replace

from rollback_hooks.base.model.events import Event
from rollback_hooks.base.model.records import Call
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.history import recording
from rollback_hooks.history.changes.authorship import own_edits
from rollback_hooks.history.changes.work import full_name
from rollback_hooks.history.sessions.call_fields import named_paths
from rollback_hooks.history.sessions.root_event import RootEvent
from rollback_hooks.history.sessions.tracking import session_of
from rollback_hooks.workspace.scan.notes import REASONS, Skipped
from rollback_hooks.workspace.scan.record import CheckpointResult
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store.checkpoints import Cause
from rollback_hooks.workspace.workspace import Workspace


class Session:
    """The agent's session, as of one event. Use it only until the hook returns."""

    def __init__(self, workspace: Workspace, event: Event, root_event: RootEvent) -> None:
        self._root_event = root_event
        self._workspace = workspace
        self._event = event
        self._key = session_of(event)
        self._has_recorded_its_call = False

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
        """The current turn's calls that changed files, newest first."""
        store = self._workspace.store
        return [call.to_public() for call in store.calls.of_turn(self._key, self._turn_id()) if own_edits(store, call)]

    def first_time(self, subject: str) -> bool:
        """True only once in this session for each subject, whichever process asks."""
        return self._workspace.store.notices.first_time(self._key, subject)

    def create_checkpoint(self) -> CheckpointResult | None:
        """Save the workspace in this session's name. None if the host has sent this tool event before.

        The first checkpoint of a tool event is that call's "before" or "after". Its `skipped` also has the paths
        that the tool names, and that are not captured.
        """
        workspace, event = self._workspace, self._event
        if event.kind not in ("before_tool", "after_tool", "tool_failed") or self._has_recorded_its_call:
            cause = Cause("hook", session=self._key, turn_id=self._turn_id(), subject=event.kind)
            if event.kind == "turn_ended":
                cause = replace(cause, phase="after", subject="turn end")
            return workspace.checkpoint(cause).to_public()
        record_call = recording.begin_call if event.kind == "before_tool" else recording.end_call
        saved = record_call(workspace, event, self._root_event)
        self._has_recorded_its_call = True
        if saved is None:
            return None
        state, recorded = saved
        skipped = [] if workspace.is_loose else recorded.skipped + self._named_but_not_captured(state)
        if not self._root_event.is_own:
            skipped = [replace(each, path=abbreviate_home(workspace.root / each.path)) for each in skipped]
        return replace(recorded.to_public(), skipped=skipped)

    def _named_but_not_captured(self, state: State) -> list[Skipped]:
        named = named_paths(self._workspace.root, self._event)
        reported = {each.path for each in state.problems}
        omissions = {path: state.notes.omission(path) for path in named if path not in reported}
        return [
            Skipped(path, each.reason, REASONS[each.reason])
            for path, each in omissions.items()
            if each and each.reason != "worktree"
        ]

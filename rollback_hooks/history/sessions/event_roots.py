"""Choose the roots in which an event is recorded. A call's "after" event goes to the same roots as its "before"."""

import os
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from rollback_hooks.base.errors import StoreError
from rollback_hooks.base.model.config import Config
from rollback_hooks.base.model.effects import Effects, How, Touch
from rollback_hooks.base.model.events import Event
from rollback_hooks.base.model.home_files import all_home_files, secret_patterns
from rollback_hooks.base.model.host import Host
from rollback_hooks.base.strings import summarize_names
from rollback_hooks.base.system.locations import LOOSE, Root
from rollback_hooks.base.system.spelling import as_on_disk
from rollback_hooks.history.sessions.index import PinnedCall, SessionIndex, forget_idle_sessions
from rollback_hooks.history.sessions.locate import AgentLocation, root_at
from rollback_hooks.history.sessions.reach import Reach
from rollback_hooks.history.sessions.root_event import RootEvent
from rollback_hooks.history.sessions.running_calls import is_a_restore
from rollback_hooks.history.sessions.sidecars import through_named_wals
from rollback_hooks.history.sessions.tracking import make_id, session_of
from rollback_hooks.shell.mentions import mentioned_by, paths_in_input
from rollback_hooks.shell.reading import read_command
from rollback_hooks.shell.unset_variables import danger_of_unset_variables
from rollback_hooks.workspace.store import open_store, owner_of

_MONTH = 30 * 86400
_LATER_EVENTS_OF_A_CALL = ("permission_requested", "after_tool", "tool_failed")


def effects_of(host: Host, event: Event) -> Effects:
    if event.command:
        folder = as_on_disk(os.path.abspath(os.path.join(event.cwd, os.path.expanduser(event.workdir or ""))))
        effects = read_command(event.command, folder)
        effects.erasures += filter(None, [danger_of_unset_variables(event.command, folder, effects)])
        effects.opaque_mentions = mentioned_by(effects)
        return effects
    paths = [as_on_disk(os.path.abspath(os.path.join(event.cwd, os.path.expanduser(path)))) for path in event.paths]
    moved = host._moved_paths(event)
    how: How = "overwrite" if event.replaces is None else "edit"
    touches = [Touch(path, "move" if name in moved else how) for name, path in zip(event.paths, paths, strict=True)]
    if touches:
        return Effects(touches, does_more_than_run_ours=True)
    mentions = set(paths_in_input(event.tool_input, event.cwd))
    return Effects(opaque_in={event.cwd}, opaque_mentions=mentions, does_more_than_run_ours=True)


def _pinned_in_the_store(own: Root, event: Event) -> PinnedCall | None:
    """Return the roots of an open call as its own store has them. The index does not outlive the home folder."""
    if event.call_id and owner_of(own.store):
        with suppress(StoreError), closing(open_store(own.store, own.path)) as store:
            for call in store.calls.with_id(session_of(event), event.call_id, 1):
                return PinnedCall(call.call_id, [own, *call.other_roots])
    return None


class EventRoots:
    """The roots of one event. The constructor writes nothing, so the event can still be left to another process."""

    def __init__(
        self, host: Host, event: Event, location: AgentLocation, settings: Config, store_folder: Path | None
    ) -> None:
        self._host = host
        self._event = event
        self._store_folder = store_folder
        self._settings = settings
        self._key = (
            event.call_id or event.fingerprint if event.kind in ("before_tool", *_LATER_EVENTS_OF_A_CALL) else ""
        )
        self.index = SessionIndex(session_of(event))
        self._turn = self.index.turn()
        self._pinned = self.index.pinned(self._key) if event.kind in _LATER_EVENTS_OF_A_CALL else None
        if event.kind in _LATER_EVENTS_OF_A_CALL and self._pinned is None and self._turn is None:
            self._pinned = _pinned_in_the_store(location.root, event)
        self.own = location.root
        self.is_left_alone = self._pinned is None and settings.leaves_alone(location.folder)
        if self._pinned:
            self.own = self._pinned.roots[0]
        elif self._turn and event.kind in _LATER_EVENTS_OF_A_CALL and not event.subagent:
            self.own, self.is_left_alone = self._turn.root, False
        self.reach = Reach(self.own, location.folder, settings)
        self._effects = Effects(opaque_in={event.cwd}, does_more_than_run_ours=True)
        """What the call may do. Until `read_the_call` has run, it is assumed to do anything."""
        self.faults: list[OSError] = []

    def read_the_call(self, hosts: Iterable[Host]) -> None:
        effects = effects_of(self._host, self._event)
        if not effects.does_more_than_run_ours and all(map(is_a_restore, effects.runs_of_ours)):
            # The changes of a restore must not count as the work of the call that ran it.
            effects.opaque_in.clear()
        effects.touches += through_named_wals(effects)
        self.reach.sort(effects)
        if effects.is_opaque and effects.does_more_than_run_ours:
            of_agents = (entry for host in hosts for entry in host._home_files())
            self.reach.sort_mentions(
                effects.opaque_mentions, secret_patterns(all_home_files(self._settings, of_agents))
            )
        self._effects = effects

    def open_root_events(self, agent_process: str | None) -> list[RootEvent]:
        """Update the session index and return one RootEvent per root, the agent's own root first.

        If the index cannot be written, each root still gets its checkpoint.
        """
        event, index, turn = self._event, self.index, self._turn
        new_id = (event.turn_id if event.kind == "turn_started" else event.call_id) or make_id()
        if event.kind == "before_tool":
            roots = [self.own, *(root_at(path, self._store_folder) for path in self.reach.other_roots())]
        elif event.kind in ("turn_ended", "session_ended"):
            roots = [*dict.fromkeys([self.own, *index.roots(turn if event.kind == "turn_ended" else None)])]
            roots = [root for root in roots if root == self.own or root.store.is_dir()]
        else:
            new_id, roots = self._pinned or (new_id, [self.own])
        if event.kind == "session_started":
            # A checkpoint can outlive max_age, and undo needs the index to find the rest of its turn.
            forget_idle_sessions(max(3 * self._settings.retention.max_age, _MONTH))
        try:
            # With the hook installed twice, the event comes twice.
            if event.kind == "turn_started" and (turn is None or turn.id != event.turn_id):
                turn = index.start_turn(new_id, self.own)
            elif event.kind == "before_tool":
                self._pin(PinnedCall(new_id, roots))
        except OSError as error:
            # With a single root, its store knows all that the index would.
            self.faults += [error] if len(roots) > 1 else []
        return [
            self._root_event(root, roots, RootEvent(root, root == self.own, turn, new_id, agent_process=agent_process))
            for root in roots
        ]

    def _pin(self, call: PinnedCall) -> None:
        """Store the call's roots for its later events.

        Most calls stay in the root where their turn began, and those get no pin, which saves a write.
        """
        if self._turn and call.roots == [self._turn.root] and not self._event.subagent:
            self.index.unpin(self._key)
            return
        for root in call.roots:
            self.index.add_root(root, self._turn, stands_in_it=root == self.own)
        self.index.pin(self._key, call)

    def _root_event(self, root: Root, roots: list[Root], plain: RootEvent) -> RootEvent:
        reach = self.reach
        return replace(
            plain,
            others=[other for other in roots if other != root],
            effects=self._effects,
            touches=list(reach.touches.get(root.path, ())),
            may_change_any_path=root.path in reach.opaque_in or (plain.is_own and self._effects.is_opaque),
            loose_writes=[t.path for t in reach.touches.get(LOOSE, ()) if t.how in ("edit", "rewrite", "overwrite")],
            not_saved=dict(reach.not_saved) if root.path == LOOSE else {},
            mentioned=list(reach.mentioned) if root.path == LOOSE else [],
            only_watched=list(reach.only_watched),
        )

    def warnings(self) -> list[str]:
        fresh = [warning for warning in dict.fromkeys(self.reach.warnings) if self.index.first_time(warning)]
        return [f"Not protected: {summarize_names(fresh, 3)}."] if fresh else []

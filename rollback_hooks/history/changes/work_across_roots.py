"""Find one call, turn or session in all the roots that it has touched."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from rollback_hooks.base.errors import NotFoundError, UsageError
from rollback_hooks.base.system import locations
from rollback_hooks.base.system.locations import Root
from rollback_hooks.history.changes.unseen_effects import may_have_unseen_effects
from rollback_hooks.history.changes.work import SHORTEST_START, Work, calls_not_undone, find_work, work_named
from rollback_hooks.history.sessions.index import SessionIndex
from rollback_hooks.history.sessions.missed_events import record_missed_events
from rollback_hooks.workspace.store import StoreTables
from rollback_hooks.workspace.store.calls import Unit
from rollback_hooks.workspace.store.turns import SessionKey
from rollback_hooks.workspace.workspace import Workspace


class ShortIdError(UsageError):
    """A name is too short to stand for an id."""


class RootCalls(NamedTuple):
    """The part of some work that one root has recorded."""

    workspace: Workspace
    work: Work


@dataclass(frozen=True, slots=True)
class TurnStart:
    session: SessionKey
    turn_id: str | None
    started: int
    root: Workspace
    """The first root that recorded the turn."""

    @property
    def key(self) -> tuple[SessionKey, str | None]:
        return self.session, self.turn_id


def with_enclosing(workspace: Workspace) -> list[Workspace]:
    """Return this workspace and those that hold it as a nested repository, leaving out any that has no store."""
    outer = [] if workspace.is_loose else locations.enclosing_workspaces(workspace.root)
    return [
        candidate
        for candidate in (workspace, *(workspace.pool.get(Root.at(path)) for path in outer))
        if candidate.has_store
    ]


def roots_visited_from(here: Workspace, callers: Collection[SessionKey] = ()) -> dict[Workspace, set[SessionKey]]:
    """Return the other roots that `callers` or this workspace's sessions have touched, each with those sessions."""
    touched: dict[Workspace, set[SessionKey]] = {}
    for session in here.store.calls.sessions() if here.has_store else ():
        index = SessionIndex(session)
        if session in callers or not index.has_only_reached_into(here.address):
            for other in here.pool.with_stores([root for root in index.roots() if root != here.address]):
                touched.setdefault(other, set()).add(session)
    return touched


def roots_with_turns(here: Workspace) -> dict[Workspace, set[SessionKey] | None]:
    """Return the roots to read, each with the sessions whose turns there belong to `here`, or None for all."""
    nearby, touched = with_enclosing(here), roots_visited_from(here)
    return dict.fromkeys(nearby) | {root: sessions for root, sessions in touched.items() if root not in nearby}


def turns_around(here: Workspace) -> list[TurnStart]:
    """Return the starts of the turns that concern this workspace, newest first."""
    starts = []
    for root, sessions in roots_with_turns(here).items():
        store = root.store
        # An /undo or a /redo is no turn, unless the model went on to work in it.
        hidden = {key for key in store.turns.chat_commands() if not _has_done_work(store, *key)}
        starts += [
            TurnStart(session, turn_id, started, root)
            for session, turn_id, started in store.turns.with_starts()
            if (sessions is None or session in sessions) and (session, turn_id) not in hidden
        ]
    starts.sort(key=lambda start: -start.started)
    return sorted({start.key: start for start in starts}.values(), key=lambda start: -start.started)


def _has_done_work(store: StoreTables, session: SessionKey, turn_id: str | None) -> bool:
    return any(may_have_unseen_effects(store, call) for call in store.calls.of_turn(session, turn_id))


def record_missed_events_around(here: Workspace) -> None:
    """Record the missed events of every root in which this workspace's turns may have gone on. Hold no lock."""
    for root in with_enclosing(here):
        record_missed_events(root)
    for root in roots_visited_from(here):
        record_missed_events(root)


def calls_in_all_roots(workspace: Workspace, found: RootCalls) -> list[RootCalls]:
    """Return the same work in each root that has recorded some of it."""
    unit = found.work.unit
    work = found.work
    roots = [found.workspace.address, *SessionIndex(work.session).roots()]
    roots += (root for call in work.calls for root in call.other_roots)
    per_root = [
        RootCalls(opened, work_named(opened.store, unit, work.session, work.id))
        for opened in workspace.pool.with_stores(roots)
    ]
    if unit == "call":
        # Some hosts number their calls anew in each turn.
        meant = [*calls_not_undone(found.workspace.store, work.calls), *work.calls][:1]
        turns = [call.turn_id for call in meant]
        per_root = [
            RootCalls(root, replace(part, calls=[call for call in part.calls if call.turn_id in turns]))
            for root, part in per_root
        ]
    return [root_calls for root_calls in per_root if root_calls.work.calls] or [found]


def find_root_calls(workspace: Workspace, unit: Unit, name: str) -> RootCalls:
    for root in with_enclosing(workspace):
        with suppress(NotFoundError):
            return RootCalls(root, find_work(root.store, unit, name))
    sessions = workspace.store.calls.sessions() if workspace.has_store else []
    for root in workspace.pool.with_stores([root for session in sessions for root in SessionIndex(session).roots()]):
        with suppress(NotFoundError):
            if (work := find_work(root.store, unit, name)).session in sessions:
                return RootCalls(root, work)
    if len(name) < SHORTEST_START:
        raise ShortIdError(
            f"{name!r} is too short to name a {unit}. Give at least {SHORTEST_START} characters of its id, "
            "which `rollback-hooks turns` lists."
        )
    raise NotFoundError(f"No {unit} is named {name!r}. `turns` lists the turns; a checkpoint that it made will do too.")

"""Find one call, turn or session in all the roots that it has touched."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from rollback_hooks.base import locations, paths
from rollback_hooks.base.errors import AmbiguousIdError, NotFoundError
from rollback_hooks.base.locations import Root
from rollback_hooks.base.strings import summarize_names
from rollback_hooks.sessions.authorship import calls_that_may_run_us
from rollback_hooks.sessions.index import SessionIndex
from rollback_hooks.sessions.work import (
    Work,
    calls_not_undone,
    calls_still_in_effect,
    find_work,
    full_name,
    work_around,
    work_named,
)
from rollback_hooks.store import owner_of
from rollback_hooks.store.calls import CallRow, Unit
from rollback_hooks.workspace import Workspace

_CLOCK_SLACK = 2 * 10**9


class Share(NamedTuple):
    """The part of some work that one root has recorded."""

    workspace: Workspace
    work: Work


def with_enclosing(workspace: Workspace) -> list[Workspace]:
    """Those that have a history, of this workspace and of the ones that hold it as a nested repository."""
    outer = [] if workspace.is_loose else locations.enclosing_workspaces(workspace.root)
    return [each for each in (workspace, *(workspace.other(Root.at(path)) for path in outer)) if each.has_store]


def _open(workspace: Workspace, roots: list[Root]) -> list[Workspace]:
    return [workspace.other(root) for root in dict.fromkeys(roots) if owner_of(root.store)]


def find_shares(workspace: Workspace, unit: Unit, name: str | None) -> list[Share]:
    """Without a name, the last work whose changes are still there. An agent that asks gets its own."""
    found = _last_work(workspace, unit) if name is None else _named_work(workspace, unit, name)
    if found is None:
        return []
    work = found.work
    roots = [found.workspace.address, *SessionIndex(work.session).roots()]
    roots += (root for call in work.calls for root in call.other_roots)
    shares = [Share(each, work_named(each.store, unit, work.session, work.id)) for each in _open(workspace, roots)]
    if unit == "call":
        # Some hosts number their calls anew in each turn.
        meant = [*calls_not_undone(found.workspace.store, work.calls), *work.calls][:1]
        turns = [call.turn_id for call in meant]
        shares = [Share(w, replace(each, calls=[c for c in each.calls if c.turn_id in turns])) for w, each in shares]
    return [share for share in shares if share.work.calls] or [found]


def _named_work(workspace: Workspace, unit: Unit, name: str) -> Share:
    nearby = with_enclosing(workspace)
    for each in nearby:
        with suppress(NotFoundError):
            return Share(each, find_work(each.store, unit, name))
    sessions = workspace.store.calls.sessions() if workspace.has_store else []
    for each in _open(workspace, [root for session in sessions for root in SessionIndex(session).roots()]):
        with suppress(NotFoundError):
            if (work := find_work(each.store, unit, name)).session in sessions:
                return Share(each, work)
    raise NotFoundError(f"No {unit} is named {name!r}. Give the id of a checkpoint that it made, from `list`.")


def _last_work(workspace: Workspace, unit: Unit) -> Share | None:
    nearby = with_enclosing(workspace)
    callers = {call.session for each in nearby for call in calls_that_may_run_us(each.store)}
    if len(callers) > 1:
        names = summarize_names(sorted(full_name("session", each, None) for each in callers))
        raise AmbiguousIdError(f"Several sessions are asking for a rollback ({names}). Name the {unit} by its id.")
    last: tuple[Workspace, CallRow] | None = None

    def consider(root: Workspace, calls: list[CallRow], tree: bytes | None, within: str = "") -> None:
        nonlocal last
        calls = [call for call in calls if not last or call.started > last[1].started]
        calls = [call for call in calls if call.has_changes and (not callers or call.session in callers)]
        for call in calls_still_in_effect(root.store, calls, None if root.is_loose else tree, within):
            last = root, call
            break

    for each in nearby:
        with each.present() as state:
            consider(each, each.store.calls.with_changes(), state.tree, paths.relative(each.root, workspace.root) or "")
    # A session that works here may have made its last change somewhere else.
    for session in workspace.store.calls.sessions() if workspace.has_store else ():
        index = SessionIndex(session)
        is_too_old = last is not None and index.last_used() + _CLOCK_SLACK < last[1].started
        if not is_too_old and (session in callers or not index.has_only_reached_into(workspace.address)):
            for each in _open(workspace, [root for root in index.roots() if root != workspace.address]):
                consider(each, each.store.calls.of_session(session), each.store.restores.place().tree)
    return Share(last[0], work_around(last[0].store, unit, last[1])) if last else None

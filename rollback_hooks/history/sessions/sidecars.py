"""A call that takes a SQLite database's WAL away changes that database, since committed rows may lie only there."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from rollback_hooks.base.model.effects import Effects, Touch
from rollback_hooks.base.system import sqlite_files
from rollback_hooks.history.sessions.root_event import RootEvent
from rollback_hooks.workspace.scan.ignored import IgnoredIn
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store import StoreTables

WAL = "-wal"


def through_named_wals(effects: Effects) -> list[Touch]:
    """Return a touch for each database whose WAL the command names and destroys.

    These are known before any scan, so that a database outside every project is saved too.
    """
    wals = [
        touch.path
        for touch in effects.touches
        if touch.path.endswith(WAL) and sqlite_files.is_database(_database_of(touch.path))
    ]
    return list(_databases_changed(effects, wals, lambda _: False))


def with_swept_wals(store: StoreTables, state: State, root_event: RootEvent) -> RootEvent:
    """Return the event with a touch added for each database whose WAL the call destroys without naming it.

    `git clean` does that when git ignores the database but not its WAL.
    """
    if all(touch.among in ("all", "tracked", "git") for touch in root_event.touches):
        return root_event
    sidecars = (path for path, omission in state.notes.omitted.items() if omission.reason == "sidecar")
    wals = [str(root_event.root.path / path) for path in sidecars if path.endswith(WAL)]
    is_ignored = IgnoredIn(store, state.tree, state.notes)
    found = _databases_changed(root_event.effects, wals, lambda path: is_ignored(root_event.relative(path)))
    return replace(root_event, touches=[*root_event.touches, *found])


def _database_of(wal: str) -> str:
    return wal.removesuffix(WAL)


def _databases_changed(effects: Effects, wals: Iterable[str], is_ignored: Callable[[str], bool]) -> Iterator[Touch]:
    def touch_that_destroys(path: str) -> Touch | None:
        taking = (touch for touch in effects.touches if touch.destroys or touch.how == "move")
        reaching = (touch for touch in taking if touch.among not in ("tracked", "git"))
        reaching = (touch for touch in reaching if effects.surely_reaches(touch, path))
        return next((touch for touch in reaching if touch.among != "untracked" or not is_ignored(path)), None)

    for wal in dict.fromkeys(wals):
        if (touch := touch_that_destroys(wal)) and not any(
            _names_database(other, _database_of(wal)) for other in effects.touches
        ):
            yield Touch(_database_of(wal), "overwrite", run=touch.run)


def _names_database(touch: Touch, database: str) -> bool:
    return touch.among == "all" and touch.how != "create" and touch.may_reach(database)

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
    """These are known before any scan, so that a database outside every project is saved too."""
    wals = [
        each.path for each in effects.touches if each.path.endswith(WAL) and sqlite_files.is_database(_of(each.path))
    ]
    return list(_databases_changed(effects, wals, lambda _: False))


def with_swept_wals(store: StoreTables, state: State, root_event: RootEvent) -> RootEvent:
    """For a command such as `git clean`, where git ignores the database and not its WAL."""
    if all(each.among in ("all", "tracked", "git") for each in root_event.touches):
        return root_event
    sidecars = (path for path, omission in state.notes.omitted.items() if omission.reason == "sidecar")
    wals = [str(root_event.root.path / path) for path in sidecars if path.endswith(WAL)]
    is_ignored = IgnoredIn(store, state.tree, state.notes)
    found = _databases_changed(root_event.effects, wals, lambda path: is_ignored(root_event.relative(path)))
    return replace(root_event, touches=[*root_event.touches, *found])


def _of(wal: str) -> str:
    return wal.removesuffix(WAL)


def _databases_changed(effects: Effects, wals: Iterable[str], is_ignored: Callable[[str], bool]) -> Iterator[Touch]:
    def taker_of(path: str) -> Touch | None:
        taking = (each for each in effects.touches if each.destroys or each.how == "move")
        reaching = (each for each in taking if each.among not in ("tracked", "git"))
        reaching = (each for each in reaching if effects.surely_reaches(each, path))
        return next((each for each in reaching if each.among != "untracked" or not is_ignored(path)), None)

    for wal in dict.fromkeys(wals):
        if (touch := taker_of(wal)) and not any(_names(each, _of(wal)) for each in effects.touches):
            yield Touch(_of(wal), "overwrite", run=touch.run)


def _names(touch: Touch, database: str) -> bool:
    return touch.among == "all" and touch.how != "create" and touch.may_reach(database)

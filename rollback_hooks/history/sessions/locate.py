"""Which roots an agent's event concerns, and which workspace a command belongs to."""

import os
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from rollback_hooks.base.errors import StoreError
from rollback_hooks.base.model.events import Event
from rollback_hooks.base.system import locations
from rollback_hooks.base.system.locations import LOOSE, Root
from rollback_hooks.history.sessions.running_calls import calls_that_may_run_us, is_in_the_environment
from rollback_hooks.history.sessions.tracking import session_of
from rollback_hooks.workspace.store import StoreTables, open_store, owner_of

_MOST_FOLDERS_LOOKED_AT = 200


@dataclass(frozen=True, slots=True)
class AgentLocation:
    """The folder in which an agent works. If it is no workspace, `root` is the loose root and `refusal` says why."""

    folder: Path
    root: Root
    refusal: str | None = None


class Router:
    """Find the location of each event's agent, and reuse the last answer where it cannot have changed."""

    def __init__(self) -> None:
        self._last: tuple[object, AgentLocation] | None = None

    def location_of(self, event: Event, store_folder: Path | None) -> AgentLocation:
        """Return the location of the event's agent. `store_folder` is the hook's --store."""
        origin, last = (event.cwd, event.launched_in, session_of(event), store_folder), self._last
        # Within a turn, an agent that stays at the top of its workspace stays in that workspace.
        if last and last[0] == origin and event.tool_name:
            return last[1]
        folder = _root_of_event(event)
        refusal = why_no_workspace(folder, store_folder)
        found = AgentLocation(folder, Root.at(LOOSE) if refusal else Root.at(folder, store_folder), refusal)
        self._last = (origin, found) if event.cwd == str(folder) else None
        return found


def root_at(path: Path, store_folder: Path | None) -> Root:
    """Return a root other than the agent's own. The hook's --store serves only one repository and its worktrees."""
    is_its_store = store_folder and owner_of(store_folder) in (path, locations.main_workspace_of(path))
    return Root.at(path, store_folder if is_its_store else None)


def why_no_workspace(folder: Path, store_folder: Path | None = None) -> str | None:
    if locations.is_too_wide(folder):
        return "is too wide to checkpoint"
    is_known = store_folder is not None or locations.has_store(folder) or locations.is_or_was_a_top_level(folder)
    return None if is_known or not _holds_several_repositories(folder) else "holds several repositories"


def _holds_several_repositories(folder: Path) -> bool:
    """Return whether several repositories lie in the folder, or one level further down, as in ~/code/OWNER/NAME."""
    found, pending = 0, [(folder, 0)]
    for path, depth in islice(pending, _MOST_FOLDERS_LOOKED_AT):
        if os.path.exists(path / ".git"):
            found += 1
        elif depth < 2:
            with suppress(OSError), os.scandir(path) as entries:
                pending += [(Path(entry), depth + 1) for entry in entries if entry.name[0] != "." and entry.is_dir()]
    return found > 1


def _root_of_event(event: Event) -> Path:
    cwd, session = Path(event.cwd), session_of(event)
    if event.launched_in:
        root = locations.find_root(cwd, Path(event.launched_in))
        return locations.find_root(cwd) if root != cwd and why_no_workspace(root) else root

    def knows_the_session(store: StoreTables) -> bool:
        return store.turns.latest_id(session) is not None or bool(store.calls.under_way(session))

    return _enclosing_root(locations.find_root(cwd), knows_the_session)


def root_of_command(cwd: Path) -> Path:
    """Return the workspace of a command. If an agent runs it in a nested repository, that is the agent's workspace."""

    def has_an_agent_that_runs_us(store: StoreTables) -> bool:
        in_its_shell = any(is_in_the_environment(call.session) for call in store.calls.under_way())
        return in_its_shell or bool(calls_that_may_run_us(store, restoring=False))

    return _enclosing_root(locations.find_root(cwd), has_an_agent_that_runs_us)


def _enclosing_root(root: Path, claims: Callable[[StoreTables], bool]) -> Path:
    """Return the nearest workspace around `root` whose store claims it, or else `root` itself."""
    for outer in locations.enclosing_workspaces(root):
        with suppress(StoreError), closing(open_store(locations.real(locations.store_for(outer)), outer)) as store:
            if claims(store):
                return outer
    return root

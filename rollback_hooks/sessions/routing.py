"""Which workspace an agent's event, or a command, belongs to."""

from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from rollback_hooks.base import locations
from rollback_hooks.base.errors import StoreError
from rollback_hooks.events import Event
from rollback_hooks.sessions.authorship import calls_that_may_run_us, is_in_the_environment
from rollback_hooks.sessions.tracking import session_of
from rollback_hooks.store import OpenStore


class Router:
    """Finds each event's workspace, and remembers the last answer where it cannot have changed."""

    def __init__(self) -> None:
        self._last: tuple[object, Path] | None = None

    def root_of(self, event: Event) -> Path:
        origin, last = (event.cwd, event.launched_in, session_of(event)), self._last
        # Within a turn, an agent that stays at the top of its workspace stays in that workspace.
        if last and last[0] == origin and event.tool_name:
            return last[1]
        root = _root_of_event(event)
        self._last = (origin, root) if event.cwd == str(root) else None
        return root


def _root_of_event(event: Event) -> Path:
    cwd, session = Path(event.cwd), session_of(event)
    if event.launched_in:
        return locations.find_root(cwd, Path(event.launched_in))

    def knows_the_session(store: OpenStore) -> bool:
        return store.turns.latest_id(session) is not None or bool(store.calls.under_way(session))

    return _enclosing_root(locations.find_root(cwd), knows_the_session)


def root_of_command(cwd: Path) -> Path:
    """A command that an agent runs inside a nested repository follows the agent's workspace."""

    def has_an_agent_that_runs_us(store: OpenStore) -> bool:
        in_its_shell = any(is_in_the_environment(call.session) for call in store.calls.under_way())
        return in_its_shell or bool(calls_that_may_run_us(store, restoring=False))

    return _enclosing_root(locations.find_root(cwd), has_an_agent_that_runs_us)


def _enclosing_root(root: Path, claims: Callable[[OpenStore], bool]) -> Path:
    """The nearest workspace around `root` whose store claims it, or else `root` itself."""
    for outer in locations.enclosing_workspaces(root):
        with suppress(StoreError), closing(OpenStore(locations.store_for(outer))) as store:
            if claims(store):
                return outer
    return root

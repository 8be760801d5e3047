"""The `session` argument as the built-in plugins see it."""

from rollback_hooks.base.model.events import Event
from rollback_hooks.history.plugin_session import Session
from rollback_hooks.history.recording import RecordedCall
from rollback_hooks.history.sessions.root_event import RootEvent
from rollback_hooks.hosts.settings.hook_repair import HookFile
from rollback_hooks.workspace.store.calls import CallRow
from rollback_hooks.workspace.workspace import Workspace


class InternalSession(Session):
    """A `Session` that also gives its root, and collects what has to be settled for all roots together."""

    def __init__(self, workspace: Workspace, event: Event, root_event: RootEvent) -> None:
        super().__init__(workspace, event)
        self.workspace = workspace
        self.root_event = root_event
        self.call: RecordedCall | None = None
        """The call that this event has begun or ended, once its checkpoint is taken."""
        self.calls_among_loose_files: list[CallRow] = []
        """The calls that have just been found to have changed something in the home folder."""
        self.threats: list[str] = []
        """What the call would destroy here for good."""
        self.hook_files: dict[HookFile, bool] = {}
        """The settings files from which the call could take our hooks, and whether it visibly reaches each."""

    @property
    def agent_stands_here(self) -> bool:
        """Whether this root is a workspace, and the one in which the agent works."""
        return self.root_event.is_own and not self.workspace.is_loose

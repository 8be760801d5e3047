"""What one event means in each root that it concerns."""

import os
from dataclasses import dataclass, field

from rollback_hooks.base.model.effects import Effects, Touch
from rollback_hooks.base.model.skip_reasons import OmissionReason
from rollback_hooks.base.system.locations import LOOSE, Root
from rollback_hooks.history.sessions.index import CurrentTurn
from rollback_hooks.workspace.scan.loose import NO_PATHS, Scope


@dataclass(slots=True)
class RootEvent:
    root: Root
    is_own: bool
    """Whether this is the agent's own root. An agent outside every workspace has the root of the loose files."""
    turn: CurrentTurn | None
    new_id: str
    """The id of the call or turn that this event begins or ends. It is the same in every root."""
    others: list[Root] = field(default_factory=list)
    effects: Effects = field(default_factory=Effects)
    touches: list[Touch] = field(default_factory=list)
    """The touches of `effects` that lie in this root."""
    may_change_any_path: bool = True
    """Whether the call may change more in this root than `touches`."""
    loose_writes: list[str] = field(default_factory=list)
    not_saved: dict[str, OmissionReason] = field(default_factory=dict)
    """The loose paths that are over a limit, each with its reason."""
    mentioned: list[str] = field(default_factory=list)
    """The loose paths that an opaque part mentions, or that the project links to."""
    only_watched: list[str] = field(default_factory=list)
    """Those of such paths that are too large to save."""
    agent_process: str | None = None
    is_recorded: bool = False
    """Whether the root's store has the event's turn or call, and the checkpoint that belongs to it."""

    def mark_as_recorded(self) -> None:
        self.is_recorded = True

    def relative(self, path: str) -> str:
        return "" if path == str(self.root.path) else path.removeprefix(os.path.join(self.root.path, ""))

    def owned_paths(self) -> list[str] | None:
        if self.mentioned if self.root.path == LOOSE else self.may_change_any_path:
            return None
        return sorted(map(self.relative, {*(touch.path for touch in self.touches), *self.not_saved}))

    def loose_scope(self) -> Scope:
        """Return the loose paths to scan.

        A path whose folder is missing is replaced by the topmost missing folder, because undo may only delete a folder
        that it has seen whole.
        """
        if self.root.path != LOOSE:
            return NO_PATHS
        scope = set(map(self.relative, self.mentioned))
        for path in (touch.path for touch in self.touches):
            while not os.path.lexists(os.path.dirname(path)):
                path = os.path.dirname(path)
            scope.add(self.relative(path))
        return Scope(scope, {self.relative(path): why for path, why in self.not_saved.items()})

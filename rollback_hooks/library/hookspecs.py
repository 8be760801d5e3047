"""The hooks that a plugin can implement. An implementation names only the arguments that it wants."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rollback_hooks.base.model.events import Decision, Event
from rollback_hooks.base.model.host import Host
from rollback_hooks.base.model.markers import hookspec
from rollback_hooks.base.model.records import Checkpoint
from rollback_hooks.history.plugin_session import Session
from rollback_hooks.restore.results import RestoreFailure, RestorePlan, RestoreResult

if TYPE_CHECKING:
    # `Store` calls these hooks, so importing it at run time would be circular.
    from rollback_hooks.library.store import Store


@hookspec
def session_started(event: Event, session: Session, store: Store) -> Decision | None:
    """An agent starts or resumes, or its context was compacted or cleared."""


@hookspec
def turn_started(event: Event, session: Session, store: Store) -> Decision | None:
    """A person has sent a prompt."""


@hookspec
def before_tool(event: Event, session: Session, store: Store) -> Decision | None:
    """A tool that can change files is about to run. `deny` stops it. No "after" is promised."""


@hookspec
def permission_requested(event: Event, session: Session, store: Store) -> Decision | None:
    """A call waits for a person's consent."""


@hookspec
def after_tool(event: Event, session: Session, store: Store) -> Decision | None:
    """A tool has succeeded, or has gone on in the background."""


@hookspec
def tool_failed(event: Event, session: Session, store: Store) -> Decision | None:
    """A tool has failed. It may have changed files all the same."""


@hookspec
def turn_ended(event: Event, session: Session, store: Store) -> Decision | None:
    """The agent has finished, or was interrupted. `deny` sends it back to work."""


@hookspec
def session_ended(event: Event, session: Session, store: Store) -> Decision | None:
    """The agent exits. Its host hardly waits for this."""


@hookspec
def checkpoint_created(checkpoint: Checkpoint, store: Store) -> Decision | None:
    """A new state is safely in the store."""


@hookspec
def before_rollback(plan: RestorePlan, store: Store) -> Decision | None:
    """Any restore, before its first write. `deny` vetoes it. A dry run calls no hook."""


@hookspec
def after_rollback(result: RestoreResult, store: Store) -> Decision | None:
    """The files are back. After a crash, this may be called a second time for the same `op_id`."""


@hookspec
def rollback_failed(failure: RestoreFailure, store: Store) -> Decision | None:
    """A restore failed its preflight, or the disk failed it."""


@hookspec
def register_hosts() -> list[Host] | None:
    """The agents that this plugin knows."""

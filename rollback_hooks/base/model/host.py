"""What the product needs to know about one agent."""

import shutil
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rollback_hooks.base.errors import UsageError
from rollback_hooks.base.model.events import Event, EventKind, Outcome
from rollback_hooks.base.system.own_command import hook_command


@dataclass(frozen=True, slots=True)
class Site:
    """Where to install: in one workspace, or, if that is None, for all of the user's."""

    workspace: Path | None
    store: Path | None = None


@dataclass(frozen=True, slots=True)
class Installation:
    """What `install` or `uninstall` did. `notes` tell the user what is left for them to do."""

    host: str
    changed: bool
    paths: list[Path]
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Probe:
    """How `doctor` tries an installed hook: the command as the host would run it, and a "before" event for it."""

    command: list[str]
    payload: dict[str, Any]
    obstacles: list[str] = field(default_factory=list)
    """What would keep the host from running the hook, each with its remedy."""
    warnings: list[str] = field(default_factory=list)
    """What the user should mend although the hook runs, each with its remedy."""
    paths: list[Path] = field(default_factory=list)
    """The files that wire the hook."""
    folder: Path | None = None
    """Where the host starts the command, if not in the workspace."""
    variables: dict[str, str] = field(default_factory=dict)
    """What the host adds to the command's environment."""
    uses_stdin: bool = True
    """False if the command holds the payload itself, and gets nothing on its standard input."""
    remedy: str = ""
    """What to do if the hook takes no checkpoint. By default, that is to install it again."""


class Host(ABC):
    """Return an instance from the `register_hosts` hook."""

    name: str
    program: str | None = None
    """The command whose presence shows that the agent is on this machine."""
    oldest_version: str | None = None
    """`doctor` fails if `program --version` gives an older one."""
    sandbox_setting: str | None = None
    """Where to let the agent's shell write to another folder."""
    history_files: tuple[str, ...] = ()
    """How the names of the agent's own history and cache files begin. They are neither captured nor restored."""
    has_hooks: bool = True
    """If not, nothing is installed: one of our commands starts the agent, and it counts as wired once it has run."""
    empty_reply: bytes = b""
    """What the hook prints for an event that it passes over."""

    @abstractmethod
    def parse(self, payload: dict[str, Any], environment: Mapping[str, str]) -> Event | None:
        """The event in a payload, or None if it is of no interest."""

    @abstractmethod
    def reply(self, kind: EventKind, payload: dict[str, Any], outcome: Outcome) -> dict[str, Any] | None:
        """The JSON for the hook's standard output. `payload` is empty if it could not be read."""

    @property
    def advice(self) -> str:
        """How to get this agent's work checkpointed."""
        return f"Run `rollback-hooks install {self.name}`."

    def hook_command(self, site: Site) -> list[str]:
        """The program and arguments that handle one event of this host on standard input."""
        return hook_command(self.name, site.store)

    def is_found(self) -> bool:
        return self.program is not None and shutil.which(self.program) is not None

    def install(self, site: Site) -> Installation:
        raise UsageError(f"There is nothing to install for {self.name}. docs/hosts/ shows how to use it.")

    def uninstall(self, site: Site) -> Installation:
        return Installation(self.name, False, [])

    def probe(self, site: Site, event: Event) -> Probe | None:
        """`event`, a shell call, for the hook that is installed at `site`. None if there is none.

        The event's `launched_in` is the folder in which the person stands, and would start the agent.
        """
        return None

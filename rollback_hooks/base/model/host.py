"""What the product needs to know about one agent."""

import shutil
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rollback_hooks.base.errors import UsageError
from rollback_hooks.base.model.events import Event, EventKind, Outcome
from rollback_hooks.base.model.home_files import HomeFiles
from rollback_hooks.base.system.own_command import hook_command


@dataclass(frozen=True, slots=True)
class Site:
    """The place of an install: one workspace or, if that is None, all of the user's workspaces."""

    workspace: Path | None
    store: Path | None = None


@dataclass(frozen=True, slots=True)
class Installation:
    """The result of `install` or `uninstall`. `notes` tell the user what is left for them to do."""

    host: str
    changed: bool
    paths: list[Path]
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Probe:
    """A trial of an installed hook for `doctor`: the command as the host would run it, and a "before" event for it."""

    command: list[str]
    payload: dict[str, Any]
    obstacles: list[str] = field(default_factory=list)
    """What would keep the host from running the hook, each with its remedy."""
    warnings: list[str] = field(default_factory=list)
    """What the user should mend although the hook runs, each with its remedy."""
    paths: list[Path] = field(default_factory=list)
    """The files that wire the hook."""
    folder: Path | None = None
    """The folder in which the host starts the command, if that is not the workspace."""
    variables: dict[str, str] = field(default_factory=dict)
    """What the host adds to the command's environment."""
    uses_stdin: bool = True
    """Whether the payload goes to standard input. If not, the command holds it."""
    remedy: str = ""
    """What to do if the hook takes no checkpoint. By default, that is to install it again."""


class Host(ABC):
    """One agent's payloads, replies and settings. A plugin returns an instance from the `register_hosts` hook."""

    name: str
    program: str | None = None
    """The command whose presence shows that the agent is on this machine."""
    oldest_version: str | None = None
    """The oldest supported version. `doctor` fails if `program --version` gives an older one."""
    sandbox_setting: str | None = None
    """The setting that lets the agent's shell write to another folder."""
    history_files: tuple[str, ...] = ()
    """The name prefixes of the agent's own history and cache files. They are neither captured nor restored."""
    has_hooks: bool = True
    """Whether the agent has hooks. If not, one of our commands starts it, and it counts as wired once it has run."""
    empty_reply: bytes = b""
    """What the hook prints for an event that it passes over."""

    # The members with an underscore let the core ask a built-in host about its peculiarities. They are no public API.
    _session_variable: str | None = None
    """The variable in which the agent tells its shell the id of the session."""
    _chat_files: tuple[str, ...] = ()
    """The files that `install` writes into a project for the agent's chat, as relative paths."""
    _mount_points: tuple[str, ...] = ()
    """The empty folders that the agent's sandbox makes at the top of a workspace, for the length of each command."""
    _config_name: str = "The agent's config"
    """What a message calls the files of `_config_files_to_save`."""

    @abstractmethod
    def parse(self, payload: dict[str, Any], environment: Mapping[str, str]) -> Event | None:
        """Return the event in a payload, or None if it is of no interest."""

    @abstractmethod
    def reply(self, kind: EventKind, payload: dict[str, Any], outcome: Outcome) -> dict[str, Any] | None:
        """Return the JSON for the hook's standard output. `payload` is empty if it could not be read."""

    @property
    def advice(self) -> str:
        """Return advice on how to get this agent's work checkpointed."""
        return f"Run `rollback-hooks install {self.name}`."

    def hook_command(self, site: Site) -> list[str]:
        """Return the program and arguments that handle one event of this host on standard input."""
        return hook_command(self.name, site.store)

    def is_found(self) -> bool:
        return self.program is not None and shutil.which(self.program) is not None

    def install(self, site: Site) -> Installation:
        raise UsageError(f"There is nothing to install for {self.name}. docs/hosts/ shows how to use it.")

    def uninstall(self, site: Site) -> Installation:
        return Installation(self.name, False, [])

    def probe(self, site: Site, event: Event) -> Probe | None:
        """Return a probe that sends `event`, a shell call, to the hook at `site`, or None if no hook is there.

        The event's `launched_in` is the folder in which the person stands, and would start the agent.
        """
        return None

    def _real_sender(self, payload: dict[str, Any], environment: Mapping[str, str]) -> str:
        """Return the name of the host that sent `payload` to this host's hook. Some agents run another's hooks."""
        return self.name

    def _has_own_hooks(self, event: Event) -> bool:
        """Return whether `event`, which came through another host's hook, also comes through a hook of this host."""
        return False

    def _warnings_without_own_hooks(self, event: Event) -> list[str]:
        """Return the warnings for `event`, which came only through another host's hook."""
        return []

    def _moved_paths(self, event: Event) -> list[str]:
        """Return those of `event.paths` that the edit moves away."""
        return []

    def _memory_in(self, root: Path) -> dict[str, str]:
        """Return the relative paths that a whole restore of `root` leaves alone, each with a phrase for what it is."""
        return {}

    def _home_files(self) -> list[HomeFiles]:
        """Return the agent's own settings, skills, memory and credentials. This is called for each opaque call."""
        return []

    def _main_config_file(self) -> Path | None:
        """Return the main one of the config files that a manual checkpoint can save."""
        return None

    def _config_files_to_save(self, root: Path) -> list[Path]:
        """Return the agent's config files that a manual checkpoint of `root` saves, wherever they lie."""
        return []

    def _config_files_in(self, root: Path) -> list[str]:
        """Return the relative paths of the agent's config files in `root`. They hold secrets, so we commit none."""
        return []

    def _warning_for_config_change(self, old: bytes, new: bytes) -> str | None:
        """Return a warning if a restore that takes a config file from `old` to `new` ends the protection."""
        return None

"""A host whose hooks are shell commands in a JSON settings file. This gives it install, uninstall and doctor."""

import shlex
from abc import abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import Any

from rollback_hooks.base.errors import ConfigError
from rollback_hooks.base.model.events import Event
from rollback_hooks.base.model.host import Host, Installation, Probe, Site
from rollback_hooks.base.system import locations
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.hosts.settings import git_exclude, hook_repair
from rollback_hooks.hosts.settings.command_line import for_a_shell
from rollback_hooks.hosts.settings.entries import (
    is_ours,
    mentions_our_hooks,
    our_entries,
    our_hooks,
    replacing_ours,
    require_the_shape,
)
from rollback_hooks.hosts.settings.json_text import Dialect
from rollback_hooks.hosts.settings.settings_file import NeedsPasting, SettingsFile


class SettingsHost(Host):
    """A host whose settings have the shape {"hooks": {EVENT: [ENTRY, ...]}}. All else in the file is left as it is."""

    notes: tuple[str, ...] = ()
    """What is left for the user to do after an install."""
    settings_dialect: Dialect = "json"
    """What the host accepts in that file."""
    settings_version: int | None = None
    """The "version" without which the host does not read that file."""
    before_tool_event: str | None = None
    """The name of the event before a call, if its payload does not say it."""
    project_variables: tuple[str, ...] = ()
    """The variables in which the host tells a hook the folder that it was started in."""

    @property
    def shell(self) -> str:
        """Return the program with which the host runs a hook's command."""
        return "sh"

    @abstractmethod
    def settings_path(self, site: Site) -> Path: ...

    @abstractmethod
    def hook_entries(self, command: str) -> dict[str, dict[str, Any]]:
        """Return the entry that runs `command` in a shell, for each of the host's events that we want."""

    @abstractmethod
    def example_payload(self, event: Event) -> dict[str, Any]:
        """Return what the host would send for `event`, which comes before a shell call.

        `doctor` sends it to the hook.
        """

    def obstacles(self, settings: dict[str, Any]) -> list[str]:
        """Return what in the host's set-up would keep it from running our hooks, each with its remedy."""
        return []

    def install(self, site: Site) -> Installation:
        path, entries = self.settings_path(site), entries_to_install(self, site)
        add = replacing_ours(entries, self.settings_version)
        with hook_repair.changing_on_purpose(path, self.settings_dialect):
            try:
                file = SettingsFile(path, self.settings_dialect)
                require_the_shape(file, list(entries))
                changed = file.install(add, replacing_ours({}))
            except ConfigError as error:
                raise NeedsPasting(error, add) from None
        notes = [*self.notes]
        if site.workspace and git_exclude.is_tracked(path):
            notes.append(
                "Git tracks that file, and the hooks name a path of this machine. Do not commit them. "
                f"`{install_command(self.name, Site(None, site.store))}` needs no file in the project."
            )
        elif site.workspace:
            # `doctor` says so if git can still reach the file.
            with suppress(OSError):
                if file.values and git_exclude.is_exposed(path):
                    notes.append(
                        "Git now ignores that file, so a switch to a branch that has it would overwrite yours."
                    )
                changed |= git_exclude.add(site.workspace, path)
        return Installation(self.name, changed, [path], notes)

    def uninstall(self, site: Site) -> Installation:
        path = self.settings_path(site)
        with hook_repair.changing_on_purpose(path, self.settings_dialect):
            file = SettingsFile(path, self.settings_dialect)
            changed = file.uninstall(replacing_ours(our_hooks(file.values), self.settings_version), replacing_ours({}))
        if site.workspace:
            git_exclude.remove(site.workspace, path)
        return Installation(self.name, changed, [path])

    def probe(self, site: Site, event: Event) -> Probe | None:
        return probe_file(self, self.settings_path(site), site, event)

    def _has_own_hooks(self, event: Event) -> bool:
        start = Path(event.launched_in or event.cwd)
        sites = Site(start), Site(locations.find_root(start)), Site(None)
        return any(mentions_our_hooks(self.settings_path(site)) for site in sites)


def entries_to_install(host: SettingsHost, site: Site) -> dict[str, dict[str, Any]]:
    """Return the entry that `install` writes for each event."""
    return host.hook_entries(for_a_shell(host.hook_command(site)))


def warnings_about_differing_entries(host: SettingsHost, path: Path, site: Site) -> list[str]:
    """Return a warning if one of our entries in the file differs from what `install` would write."""
    settings = SettingsFile(path, host.settings_dialect).values
    # The remedy must not move the hooks to another store.
    site = Site(site.workspace, store_named_in(settings))
    wanted = entries_to_install(host, site)
    if all(entries == [wanted.get(name)] for name, entries in our_entries(settings).items()):
        return []
    is_in_another_folder = site.workspace and path.parent != host.settings_path(site).parent
    where = f" in {abbreviate_home(path.parent.parent)}" if is_in_another_folder else ""
    return [
        f"Our hooks in {abbreviate_home(path)} differ from those that `install` writes. "
        f"Run `{install_command(host.name, site)}`{where}."
    ]


def store_named_in(settings: dict[str, Any]) -> Path | None:
    """Return the folder that our hooks give as --store, if any."""
    for hook in our_hooks(settings).values():
        for value in hook.values():
            with suppress(ValueError, IndexError):
                words = value if isinstance(value, list) else shlex.split(str(value))
                return Path(str(words[words.index("--store") + 1]))
    return None


def probe_file(host: SettingsHost, path: Path, site: Site, event: Event) -> Probe | None:
    settings = SettingsFile(path, host.settings_dialect).values
    ours = our_hooks(settings)
    if not ours:
        return None
    obstacles, warnings, again = host.obstacles(settings), [], f"Run `{install_command(host.name, site)}`."
    for_the_user = install_command(host.name, Site(None, site.store))
    if missing := [name for name in host.hook_entries("") if name not in ours]:
        obstacles.append(f"It has no hook for {', '.join(missing)}. {again}")
    if site.workspace and path == host.settings_path(site) and git_exclude.is_exposed(path):
        warnings.append(
            f"`git clean` would delete its hooks, and `git add` would commit them. {again} "
            f"If .gitignore asks for that file, run `{for_the_user}` instead."
        )
    elif site.workspace and git_exclude.is_tracked(path):
        warnings.append(
            f"Git tracks its hooks, so a stash or a switch can end them. `{for_the_user}` is safe from that."
        )
    payload = host.example_payload(event)
    # A payload usually names its event. If it does not, any of our hooks will do, as all start the same program.
    named = [hook for name, hook in ours.items() if name in (host.before_tool_event, *payload.values())]
    line, start = _command_line_of([*named, *ours.values()][0]), event.launched_in or event.cwd
    if line is None:
        obstacles.append("Its hook is not one shell command.")
    command = [host.shell, "-c", line or for_a_shell(host.hook_command(site))]
    warnings += warnings_about_differing_entries(host, path, site)
    variables = dict.fromkeys(host.project_variables, start)
    return Probe(command, payload, obstacles, warnings, [path], Path(start), variables)


def install_command(host: str, site: Site) -> str:
    user = [] if site.workspace else ["--user"]
    store = ["--store", str(site.store)] if site.store else []
    return shlex.join(["rollback-hooks", "install", host, *user, *store])


def _command_line_of(hook: dict[str, Any]) -> str | None:
    """Return the hook's shell command. Hosts have different names for that field."""
    return next((value for value in hook.values() if isinstance(value, str) and is_ours(value)), None)

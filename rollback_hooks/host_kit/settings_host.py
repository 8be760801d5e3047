"""A host whose hooks are shell commands in a JSON settings file. This gives it install, uninstall and doctor."""

import json
import shlex
from abc import abstractmethod
from pathlib import Path
from typing import Any

from rollback_hooks.base.own_files import HOOK_MARK
from rollback_hooks.events import Event
from rollback_hooks.host_kit.command import for_a_shell
from rollback_hooks.host_kit.host import Host, Installation, Probe, Site
from rollback_hooks.host_kit.settings_file import Edit, Settings, SettingsFile


class SettingsHost(Host):
    """The file has the shape {"hooks": {EVENT: [ENTRY, ...]}}. All else in it is left as it is."""

    notes: tuple[str, ...] = ()
    """What is left for the user to do after an install."""

    @abstractmethod
    def settings_path(self, site: Site) -> Path: ...

    @abstractmethod
    def hook_entries(self, command: str) -> dict[str, dict[str, Any]]:
        """For each of the host's events that we want, the entry that runs `command` in a shell."""

    @abstractmethod
    def example_payload(self, event: Event) -> dict[str, Any]:
        """What the host would send for `event`, which comes before a shell call. `doctor` sends it to the hook."""

    def obstacles(self, settings: dict[str, Any]) -> list[str]:
        """What in the host's set-up would keep it from running our hooks, each with its remedy."""
        return []

    def install(self, site: Site) -> Installation:
        file = SettingsFile(self.settings_path(site))
        entries = self.hook_entries(for_a_shell(self.hook_command(site)))
        _require_the_shape(file, list(entries))
        changed = file.install(_replacing_ours(entries), _replacing_ours({}))
        return Installation(self.name, changed, [file.path], [*self.notes])

    def uninstall(self, site: Site) -> Installation:
        file = SettingsFile(self.settings_path(site))
        changed = file.uninstall(_replacing_ours(our_hooks(file.values)), _replacing_ours({}))
        return Installation(self.name, changed, [file.path])

    def probe(self, site: Site, event: Event) -> Probe | None:
        settings = SettingsFile(self.settings_path(site)).values
        ours = our_hooks(settings)
        if not ours:
            return None
        obstacles = self.obstacles(settings)
        if missing := [name for name in self.hook_entries("") if name not in ours]:
            obstacles.append(f"It has no hook for {', '.join(missing)}. Run `{install_command(self.name, site)}`.")
        payload = self.example_payload(event)
        # A payload usually names its event. If it does not, any of our hooks will do, as all run the same command.
        named = [hook for name, hook in ours.items() if name in payload.values()]
        return Probe(_command_of([*named, *ours.values()][0]), payload, obstacles)


def install_command(host: str, site: Site) -> str:
    user = [] if site.workspace else ["--user"]
    store = ["--store", str(site.store)] if site.store else []
    return shlex.join(["rollback-hooks", "install", host, *user, *store])


def is_ours(entry: object) -> bool:
    return HOOK_MARK in json.dumps(entry)


def all_hooks(settings: Settings) -> list[tuple[str, dict[str, Any]]]:
    """Each hook with the name of its event. Some hosts put several hooks into one entry, under "hooks"."""
    table = settings.get("hooks")
    return [
        (name, hook)
        for name, entries in (table.items() if isinstance(table, dict) else ())
        for entry in _objects_in(entries)
        for hook in (_objects_in(entry["hooks"]) if "hooks" in entry else [entry])
    ]


def our_hooks(settings: Settings) -> dict[str, dict[str, Any]]:
    """Our hook for each event that has one."""
    return {name: hook for name, hook in all_hooks(settings) if is_ours(hook)}


def _objects_in(value: object) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _command_of(hook: dict[str, Any]) -> list[str]:
    # Release 0.1.0 wrote a program and its arguments.
    if "args" in hook:
        return [hook["command"], *hook["args"]]
    return ["sh", "-c", str(next(filter(is_ours, hook.values())))]


def _require_the_shape(file: SettingsFile, events: list[str]) -> None:
    file.require("hooks", dict)
    for name in events:
        if not isinstance(file.values.get("hooks", {}).get(name, []), list):
            raise file.refusal(f'its "hooks.{name}" is not a list')


def _replacing_ours(entries: dict[str, dict[str, Any]]) -> Edit:
    """The edit after which these are our only entries."""

    def replace(settings: Settings) -> None:
        unwanted = [name for name in our_hooks(settings) if name not in entries]
        for name in unwanted:
            settings["hooks"][name] = without_ours(settings["hooks"][name])
            if not settings["hooks"][name]:
                del settings["hooks"][name]
        for name, entry in entries.items():
            present = settings.setdefault("hooks", {}).get(name, [])
            if list(filter(is_ours, present)) != [entry]:
                settings["hooks"][name] = [*without_ours(present), entry]
        if unwanted and not settings["hooks"]:
            del settings["hooks"]

    return replace


def without_ours(entries: list[Any]) -> list[Any]:
    """A person may have put hooks of their own into our entry."""
    result = []
    for entry in entries:
        if not is_ours(entry) or not isinstance(entry, dict):
            result.append(entry)
        elif others := [hook for hook in entry.get("hooks", []) if not is_ours(hook)]:
            result.append(entry | {"hooks": others})
    return result

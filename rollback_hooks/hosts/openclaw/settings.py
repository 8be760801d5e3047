"""Our plugin's keys in OpenClaw's config, in whichever of its files they belong."""

from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

from rollback_hooks.base.errors import ConfigError
from rollback_hooks.base.model.host import Site
from rollback_hooks.base.system.own_command import for_store, hook_command
from rollback_hooks.hosts.openclaw import config as openclaw_config
from rollback_hooks.hosts.settings.settings_file import Edit, Settings, SettingsFile, value_at

ID = "rollback-hooks"
ENTRY = f"plugins.entries.{ID}"
_PATHS = "plugins.load.paths"
_ALLOW = "plugins.allow"
_LESSONS = f"{ENTRY}.hooks.allowConversationAccess"
_TABLES = ("plugins", "plugins.load", "plugins.entries", ENTRY, f"{ENTRY}.hooks")
_LISTS = (_PATHS, _ALLOW, "plugins.deny")

_Change = Callable[[Any], Any]
"""A function from a key's value to its new one. None stands for a key that is not there."""


def plugin_folder() -> Path:
    """Return the plugin's folder, which is among OpenClaw's own files.

    A load path that vanished with our package would make its config invalid.
    """
    return openclaw_config.state_folder() / "local-plugins" / ID


def checked_config() -> Settings:
    config = openclaw_config.merged()
    if not isinstance(config, dict):
        raise ConfigError(f"{openclaw_config.main_file()} is not a JSON object. Correct that.")
    for key in (*_TABLES, *_LISTS):
        outer, _, name = key.rpartition(".")
        table, kind = value_at(config, outer) if outer else config, list if key in _LISTS else dict
        if isinstance(table, dict) and not isinstance(table.get(name, kind()), kind):
            form = "a list" if kind is list else "an object"
            raise ConfigError(f'"{key}" in {openclaw_config.main_file()} is not {form}. Correct that.')
    return config


def obstacles(config: Settings) -> list[str]:
    found, again = [], "Run `rollback-hooks install openclaw`."
    if value_at(config, "plugins.enabled") is False:
        found.append("Its config sets plugins.enabled to false. Remove that.")
    if ID in (value_at(config, "plugins.deny") or ()):
        found.append(f"Its config lists {ID} under plugins.deny. Remove it there.")
    if ID not in (value_at(config, _ALLOW) or [ID]):
        found.append(f"Its config has a plugins.allow list without {ID}. {again}")
    if not any(Path(str(path)).expanduser() == plugin_folder() for path in value_at(config, _PATHS) or ()):
        found.append(f"Its config lacks the plugin's folder under {_PATHS}. {again}")
    if not value_at(config, f"{ENTRY}.enabled"):
        found.append(f"The plugin is off. Run `openclaw plugins enable {ID}`.")
    return found


def warnings(config: Settings) -> list[str]:
    said = f"Without {_LESSONS} it gets no turns and no lessons. Run `rollback-hooks install openclaw`."
    return [] if value_at(config, _LESSONS) else [said]


def _enabling(site: Site, config: Settings) -> dict[str, _Change]:
    def entry(old: Any) -> Any:
        # Lists of several files are joined, so the command must stand in one alone.
        ours: dict[str, object] = {"command": hook_command("openclaw", site.store), "program": for_store(site.store)}
        ours |= {"store": str(site.store)} if site.store else {}
        hooks = (old or {}).get("hooks", {}) | {"allowConversationAccess": True}
        return (old or {}) | {"enabled": True, "config": ours, "hooks": hooks}

    def including(name: str) -> _Change:
        return lambda old: old if name in (old or ()) else [*(old or ()), name]

    allow = {_ALLOW: including(ID)} if value_at(config, _ALLOW) else {}
    return {ENTRY: entry, _PATHS: including(str(plugin_folder()))} | allow


def _disabling(config: Settings) -> dict[str, _Change]:
    def without(name: str) -> _Change:
        return lambda old: [listed for listed in old if listed != name] if isinstance(old, list) else old

    # An empty list would allow every plugin.
    allow = {} if value_at(config, _ALLOW) == [ID] else {_ALLOW: without(ID)}
    return {ENTRY: lambda old: None, _PATHS: without(str(plugin_folder()))} | allow


def edits(site: Site) -> list[tuple[SettingsFile, Edit, Edit]]:
    """Return each file with the edit that enables the plugin, and the edit that removes it."""
    config = checked_config()
    add, remove = _enabling(site, config), _disabling(config)
    return [(file, _edit_for(file.path, add), _edit_for(file.path, remove)) for file in files()]


def files() -> list[SettingsFile]:
    paths = dict.fromkeys(openclaw_config.place_of(key)[0] for key in (ENTRY, _PATHS, _ALLOW))
    return [SettingsFile(path, "json5") for path in paths]


def _edit_for(file: Path, changes: dict[str, _Change]) -> Edit:
    def edit(settings: Settings) -> None:
        for key, change in changes.items():
            path, (*outer, name) = openclaw_config.place_of(key)
            old = value_at(settings, ".".join([*outer, name]))
            if path != file or (new := change(old)) == old:
                continue
            table = reduce(lambda table, part: table.setdefault(part, {}), outer, settings)
            if new is None:
                del table[name]
            else:
                table[name] = new

    return edit

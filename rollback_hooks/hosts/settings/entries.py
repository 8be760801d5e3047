"""Our entries in settings of the shape {"hooks": {EVENT: [ENTRY, ...]}}."""

import json
from pathlib import Path
from typing import Any

from rollback_hooks.base.model.own_files import HOOK_MARK
from rollback_hooks.base.system.files import read_if_present
from rollback_hooks.hosts.settings.settings_file import Edit, Settings, SettingsFile


def is_ours(entry: object) -> bool:
    return HOOK_MARK in json.dumps(entry)


def mentions_our_hooks(path: Path) -> bool:
    return HOOK_MARK.encode() in (read_if_present(path) or b"")


def all_hooks(settings: Settings) -> list[tuple[str, dict[str, Any]]]:
    """Return each hook with the name of its event. Some hosts put several hooks into one entry, under "hooks"."""
    table = settings.get("hooks")
    return [
        (name, hook)
        for name, entries in (table.items() if isinstance(table, dict) else ())
        for entry in _objects_in(entries)
        for hook in (_objects_in(entry["hooks"]) if "hooks" in entry else [entry])
    ]


def our_hooks(settings: Settings) -> dict[str, dict[str, Any]]:
    """Return our hook for each event that has one."""
    return {name: hook for name, hook in all_hooks(settings) if is_ours(hook)}


def our_entries(settings: Settings) -> dict[str, list[Any]]:
    """Return our entries for each event, without the hooks that a person may have added to them."""
    return {
        event: [
            entry | {"hooks": list(filter(is_ours, entry["hooks"]))} if "hooks" in entry else entry
            for entry in settings["hooks"][event]
            if is_ours(entry) and isinstance(entry, dict)
        ]
        for event in our_hooks(settings)
    }


def _objects_in(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def require_the_shape(file: SettingsFile, events: list[str]) -> None:
    if not isinstance(file.values.get("hooks", {}), dict):
        raise file.refusal('its "hooks" is not an object')
    for name in events:
        if not isinstance(file.values.get("hooks", {}).get(name, []), list):
            raise file.refusal(f'its "hooks.{name}" is not a list')


def replacing_ours(entries: dict[str, dict[str, Any]], version: int | None = None) -> Edit:
    """Return the edit after which these are our only entries."""

    def replace(settings: Settings) -> None:
        if version is not None:
            settings.setdefault("version", version)
        unwanted = [name for name in our_hooks(settings) if name not in entries]
        for name in unwanted:
            settings["hooks"][name] = without_ours(settings["hooks"][name])
            if not settings["hooks"][name]:
                del settings["hooks"][name]
        for name, entry in entries.items():
            present = settings.setdefault("hooks", {}).get(name, [])
            if list(filter(is_ours, present)) != [entry]:
                # Codex ties its trust in a hook to that hook's place in the list.
                at = next((at for at, existing in enumerate(present) if is_ours(existing)), len(present))
                settings["hooks"][name] = [*present[:at], entry, *without_ours(present[at:])]
        if unwanted and not settings["hooks"]:
            del settings["hooks"]

    return replace


def without_ours(entries: list[Any]) -> list[Any]:
    """Return the entries without our hooks. A person's own hooks stay, even inside an entry of ours."""
    result = []
    for entry in entries:
        if not is_ours(entry) or not isinstance(entry, dict):
            result.append(entry)
        elif others := [hook for hook in entry.get("hooks", []) if not is_ours(hook)]:
            result.append(entry | {"hooks": others})
    return result

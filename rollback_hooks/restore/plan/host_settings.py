"""Restore a host's settings file, but keep our own hook entries in it."""

from typing import Any

from rollback_hooks.hosts.settings import json_text
from rollback_hooks.hosts.settings.entries import our_entries, our_hooks, without_ours
from rollback_hooks.workspace.store.objects import Objects
from rollback_hooks.workspace.store.trees import Delta, Entry


def _parsed(content: bytes | None) -> dict[str, Any] | None:
    try:
        values = json_text.parse(content or b"", "json5")
    except ValueError:
        return None
    return values if isinstance(values, dict) else None


def _without_our_entries(settings: dict[str, Any]) -> dict[str, Any]:
    if not (events := our_hooks(settings)):
        return {key: value for key, value in settings.items() if key != "hooks" or value}
    table = {name: without_ours(entries) if name in events else entries for name, entries in settings["hooks"].items()}
    return _without_our_entries(settings | {"hooks": {name: entries for name, entries in table.items() if entries}})


def _with_our_entries(wanted: bytes | None, with_hooks: bytes | None) -> bytes | None:
    """Return `wanted` with our entries as they are in `with_hooks`, or None if a file has an unusual shape."""
    target, source = _parsed(wanted), _parsed(with_hooks)
    if target is None or source is None or not isinstance(target.get("hooks", {}), dict):
        return None
    ours, theirs = our_entries(source), _without_our_entries(target)
    if (with_hooks and not ours) or not all(isinstance(theirs.get("hooks", {}).get(name, []), list) for name in ours):
        return None
    if wanted and our_entries(target) == ours:
        return wanted
    if with_hooks and _without_our_entries(source) == theirs:
        return with_hooks
    table = theirs.get("hooks", {})
    table |= {name: [*table.get(name, []), *entries] for name, entries in ours.items()}
    return json_text.with_values(wanted or b"", theirs | ({"hooks": table} if table else {}))


def has_the_usual_shape(objects: Objects, version: Entry | None) -> bool:
    """Return whether our entries can be read from this version. A broken file or another format prevents that."""
    return version is None or (version.is_file and _with_our_entries(None, objects.read(version.digest)) is not None)


def settings_to_restore(objects: Objects, delta: Delta, with_hooks: list[Entry]) -> Entry | None:
    """Return the version of the settings file to write, or None if there is to be no file.

    `with_hooks` has the versions that mention our hooks, the latest first. It is empty if they were uninstalled.
    """
    _, old, new = delta
    wanted = new if new and new.is_file else None
    readable = [
        version for version in (*with_hooks, wanted) if version and with_hooks and has_the_usual_shape(objects, version)
    ]
    source = next(iter([*readable, *with_hooks]), None)
    content = _with_our_entries(*(objects.read(version.digest) if version else None for version in (wanted, source)))
    like = wanted or source
    if content is None or like is None:
        return source or old
    return None if content.strip() == b"{}" and old is None else Entry(like.mode, len(content), objects.put(content))

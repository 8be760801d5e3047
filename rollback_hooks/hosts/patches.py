"""Read the patches of the `apply_patch` tool, which several hosts took from Codex."""

import re

from rollback_hooks.base.model.events import Event

_NAMED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)\s*$", re.MULTILINE)
_MOVED = re.compile(r"^\*\*\* Update File: (.+?)\s*\n\*\*\* Move to: ", re.MULTILINE)


def patched_paths(patch: str | None) -> tuple[str, ...]:
    """Return the files that `patch` names."""
    return tuple(_NAMED.findall(patch or ""))


def moved_paths(event: Event) -> list[str]:
    """Return the files that the event's patch moves away. A move names two paths, so an edit of one file has none."""
    return _MOVED.findall(event.content or "") if len(event.paths) > 1 else []

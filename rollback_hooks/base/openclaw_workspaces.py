"""Which folders are the homes of OpenClaw's agents, and what in one is an agent's memory."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from rollback_hooks.base import openclaw_config
from rollback_hooks.base.errors import ConfigError
from rollback_hooks.base.locations import real

MEMORY = ("MEMORY.md", "memory.md", "memory")
_PERSONA = "SOUL.md"


def _table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _configured() -> set[Path]:
    agents = {}
    with suppress(ConfigError, OSError):
        agents = _table(_table(openclaw_config.merged()).get("agents"))
    entries, default = _table(agents.get("entries")), _table(agents.get("defaults")).get("workspace")
    named = [default, os.environ.get("OPENCLAW_WORKSPACE_DIR")]
    named += (_table(entry).get("workspace") or (default and f"{default}/{name}") for name, entry in entries.items())
    return {real(os.path.expanduser(each)) for each in named if each and isinstance(each, str)}


def is_a_workspace(folder: Path) -> bool:
    """It is asked at the moment when the config may be broken, so the folder's place and files count too."""
    is_in_the_usual_place = folder.parent == real(openclaw_config.state_folder()) and folder.name.startswith(
        "workspace"
    )
    return is_in_the_usual_place or (folder / _PERSONA).exists() or folder in _configured()


def workspaces_inside(folder: Path) -> list[str]:
    """Other agents', as relative paths."""
    found = {*_configured(), *(each.parent for each in folder.glob(f"*/{_PERSONA}"))}
    return sorted(str(each.relative_to(folder)) for each in found if folder in each.parents)

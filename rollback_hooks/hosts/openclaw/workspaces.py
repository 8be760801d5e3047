"""Find the workspaces of OpenClaw's agents, and the files that hold an agent's memory."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from rollback_hooks.base.errors import ConfigError
from rollback_hooks.base.system.files import read_if_present, write_atomically
from rollback_hooks.base.system.locations import data_home, private_folder, real
from rollback_hooks.hosts.openclaw import config as openclaw_config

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
    return {real(os.path.expanduser(path)) for path in named if path and isinstance(path, str)}


def _memo(kind: str) -> Path:
    return data_home() / "openclaw" / kind


def _with_the_remembered(kind: str, now: Iterable[Path]) -> list[Path]:
    earlier = (Path(os.fsdecode(path)) for path in (read_if_present(_memo(kind)) or b"").split(b"\0") if path)
    return list(dict.fromkeys([*now, *filter(os.path.exists, earlier)]))


def _workspaces() -> list[Path]:
    return _with_the_remembered("workspaces", _configured())


def config_files() -> list[Path]:
    """Return the main config file and its includes, with links resolved."""
    return [real(file) for file in openclaw_config.all_files(openclaw_config.main_file()) if file.is_file()]


@lru_cache(4)
def named_by_the_config(main: Path, _stamp: str) -> tuple[list[Path], list[Path]]:
    """Return the config files and the workspaces. They are read again only once the main file has another stamp."""
    return openclaw_config.all_files(main), sorted(_configured()) if main.exists() else []


def config_files_in(root: Path) -> list[str]:
    """Return the relative paths in `root` that are config files now, or were earlier."""
    files = _with_the_remembered("config-files", config_files())
    return [str(file.relative_to(root)) for file in files if file.is_relative_to(root)]


def remember_what_the_config_names(workspace: Path) -> None:
    """Record the workspaces and files that the config names. A rollback needs them just when the config is broken."""
    private_folder("openclaw")
    own = [workspace] if is_a_workspace(workspace) else []
    for kind, now in (("workspaces", [*sorted(_configured()), *own]), ("config-files", config_files())):
        write_atomically(_memo(kind), b"\0".join(map(os.fsencode, _with_the_remembered(kind, now))), 0o600)


def is_a_workspace(folder: Path) -> bool:
    is_in_the_usual_place = folder.parent == real(openclaw_config.state_folder()) and folder.name.startswith(
        "workspace"
    )
    return is_in_the_usual_place or (folder / _PERSONA).exists() or folder in _workspaces()


def _is_used_by_an_agent(folder: Path) -> bool:
    """Return whether an agent has used the folder. A SOUL.md is no proof, since a folder of templates has one too."""
    return any((folder / name).exists() for name in (".git", *MEMORY))


def workspaces_inside(folder: Path) -> list[str]:
    """Return the relative paths of other agents' workspaces in the folder."""
    found = {
        *_workspaces(),
        *(path.parent for path in folder.glob(f"*/{_PERSONA}") if _is_used_by_an_agent(path.parent)),
    }
    return sorted(str(path.relative_to(folder)) for path in found if folder in path.parents)

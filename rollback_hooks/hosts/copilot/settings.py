"""Find what in Copilot CLI's settings keeps it from running a hook. It has no command that reports this."""

import os
from pathlib import Path

from rollback_hooks.base.errors import describe
from rollback_hooks.base.system.locations import real
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.hosts.settings.settings_file import Settings, SettingsFile, Unusable

_PROJECT_FILES = (
    ".github/copilot/settings.local.json",
    ".github/copilot/settings.json",
    ".claude/settings.local.json",
    ".claude/settings.json",
)


def user_folder() -> Path:
    return Path(os.environ.get("COPILOT_HOME") or Path.home() / ".copilot")


def _values_in(path: Path) -> Settings:
    return SettingsFile(path, "json with comments").values


def obstacles(root: Path, start: Path, *, is_project_hook: bool) -> list[str]:
    try:
        if not _is_trusted(start):
            advice = "Start `copilot` there and trust it for good, or run `rollback-hooks install copilot --user`."
            return [f"It runs no hook of a folder that it does not trust. {advice}"] if is_project_hook else []
        switches = ((root / name, _values_in(root / name).get("disableAllHooks")) for name in _PROJECT_FILES)
        path, is_off = next((switch for switch in switches if switch[1] is not None), (root, False))
    except Unusable as error:
        return [f"{abbreviate_home(error.path)} cannot be read, because {error.cause}. Correct that."]
    except OSError as error:
        return [f"Its settings cannot be read: {describe(error)}."]
    return [f"{abbreviate_home(path)} sets disableAllHooks. Remove that."] if is_off else []


def _is_trusted(folder: Path) -> bool:
    if os.environ.get("COPILOT_ALLOW_ALL") == "true":
        return True
    trusted = _values_in(user_folder() / "config.json").get("trustedFolders")
    return isinstance(trusted, list) and any(folder.is_relative_to(real(str(path))) for path in trusted)

"""Find what in Gemini CLI's merged settings keeps it from running a hook. It has no command that reports this."""

import os
from pathlib import Path
from typing import Any

from rollback_hooks.base.errors import describe
from rollback_hooks.base.system.locations import real
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.base.system.platforms import platform
from rollback_hooks.hosts.settings.json_text import Dialect
from rollback_hooks.hosts.settings.settings_file import Settings, SettingsFile, Unusable, value_at

SETTINGS = ".gemini/settings.json"
DIALECT: Dialect = "json with comments"
HOOK_NAME = "rollback-hooks"


def home() -> Path:
    return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home())


def _files(start: Path) -> list[Path]:
    """Return the settings files, in order of precedence."""
    folder = "/Library/Application Support/GeminiCli" if platform.NAME == "macos" else "/etc/gemini-cli"
    system = Path(os.environ.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or f"{folder}/settings.json")
    defaults = Path(os.environ.get("GEMINI_CLI_SYSTEM_DEFAULTS_PATH") or system.with_name("system-defaults.json"))
    return [system, start / SETTINGS, home() / SETTINGS, defaults]


def _deciding(layers: dict[Path, Settings], key: str) -> tuple[str, Any]:
    found = ((abbreviate_home(path), value_at(values, key)) for path, values in layers.items())
    return next((setting for setting in found if setting[1] is not None), ("", None))


def obstacles(start: Path) -> list[str]:
    try:
        layers = {path: SettingsFile(path, DIALECT).values for path in _files(start)}
        # A project has no say in whether it is trusted.
        is_trusted = _is_trusted(start, {path: values for path, values in layers.items() if path != start / SETTINGS})
    except Unusable as error:
        return [f"It cannot start with {abbreviate_home(error.path)}, because {error.cause}. Correct that."]
    except OSError as error:
        return [f"It cannot read its settings: {describe(error)}."]
    found = []
    if not is_trusted:
        found.append(
            f"It runs no hook in {abbreviate_home(start)} until you trust that folder. Start `gemini` there, and do so."
        )
    file, is_enabled = _deciding(layers, "hooksConfig.enabled")
    if is_enabled is False:
        found.append(f"{file} sets hooksConfig.enabled to false. Remove that.")
    for path, values in layers.items():
        if isinstance(names := value_at(values, "hooksConfig.disabled"), list) and HOOK_NAME in names:
            found.append(f"{abbreviate_home(path)} lists {HOOK_NAME} under hooksConfig.disabled. Remove it there.")
    file, sandbox = _deciding(layers, "tools.sandbox")
    if variable := os.environ.get("GEMINI_SANDBOX"):
        file, sandbox = "GEMINI_SANDBOX", variable.lower() not in ("0", "false")
    if sandbox.get("enabled") if isinstance(sandbox, dict) else sandbox:
        found.append(f"{file} puts all of it in a sandbox, where the hooks cannot reach the store. Turn that off.")
    return found


def _is_trusted(folder: Path, layers: dict[Path, Settings]) -> bool:
    forced = os.environ.get("GEMINI_CLI_TRUST_WORKSPACE")
    if forced == "false" or os.environ.get("GEMINI_RESTRICTED_MODE") == "true":
        return False
    if forced == "true" or _deciding(layers, "security.folderTrust.enabled")[1] is False:
        return True
    file = Path(os.environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or home() / ".gemini/trustedFolders.json")
    rules = [
        (len(path), level)
        for path, level in SettingsFile(file, DIALECT).values.items()
        if folder.is_relative_to(real(os.path.dirname(path) if level == "TRUST_PARENT" else path))
    ]
    return bool(rules) and max(rules, key=lambda rule: rule[0])[1] != "DO_NOT_TRUST"

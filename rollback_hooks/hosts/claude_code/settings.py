"""Find what in Claude Code's merged settings keeps it from running a hook."""

import os
from contextlib import suppress
from pathlib import Path

from rollback_hooks.base.errors import ConfigError
from rollback_hooks.base.strings import shorten
from rollback_hooks.base.system import gitdir
from rollback_hooks.base.system.locations import main_workspace_of, real
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.hosts.jsonl_client import exchange
from rollback_hooks.hosts.settings.settings_file import Settings, SettingsFile, value_at

SHARED = ".claude/settings.json"
LOCAL = ".claude/settings.local.json"
_MODES_WITHOUT_HOOKS = ("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE")
_MANAGED_SWITCHES = ("disableAllHooks", "allowManagedHooksOnly")


def user_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def project_files(root: Path, start: Path) -> list[Path]:
    """Return the project's settings files, in order of precedence.

    A subfolder and a linked worktree also get the main checkout's local settings.
    """
    of_the_repository = [main_workspace_of(root) / LOCAL] if gitdir.find(root) else []
    return list(dict.fromkeys([start / LOCAL, *of_the_repository, start / SHARED]))


def values_in(path: Path) -> Settings:
    """Return the settings in a file, or none if it cannot be read, since Claude Code passes over such a file."""
    with suppress(ConfigError, OSError):
        return SettingsFile(path).values
    return {}


def obstacles(path: Path, root: Path, start: Path) -> list[str]:
    """Return what keeps Claude Code from running the hooks in `path`."""
    user_file, found = user_folder() / "settings.json", []
    switches = ((file, values_in(file).get("disableAllHooks")) for file in (*project_files(root, start), user_file))
    deciding, is_off = next(((file, value) for file, value in switches if value is not None), (user_file, False))
    if is_off:
        found.append(f"{abbreviate_home(deciding)} has disableAllHooks. Remove that.")
    for name in _MODES_WITHOUT_HOOKS:
        if _is_on(value_at(values_in(user_file), f"env.{name}")):
            found.append(f"{abbreviate_home(user_file)} sets {name}, which turns hooks off. Remove that.")
        elif _is_on(os.environ.get(name)):
            found.append(f"The variable {name} turns hooks off. Unset it.")
    return found + _reported_obstacles(
        path, start, "user" if path == user_file else "project" if path.match(SHARED) else "local"
    )


def _is_on(value: object) -> bool:
    return str(value).lower() in ("1", "true", "yes", "on")


def _reported_obstacles(path: Path, start: Path, source: str) -> list[str]:
    """Return the obstacles that Claude Code reports. Only it knows its schema, and what an organization has set.

    It gets no prompt, runs no hook, and loads no settings of the project's beyond those that have our hooks.
    """
    streams = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
    answers = exchange(
        ["claude", "--bare", "--print", "--no-session-persistence", "--setting-sources", source, *streams],
        start,
        [{"type": "control_request", "request_id": "1", "request": {"subtype": "get_settings"}}],
        lambda line: line.get("type") == "control_response",
        {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"},
    )
    said = value_at(answers[0], "response.response") or {} if answers else {}
    loaded = {layer.get("source"): layer.get("settings") or {} for layer in said.get("sources", ())}
    managed = loaded.get("policySettings", {})
    found = [
        f"Your organization's managed settings have {name}. Ask its administrator to add the hooks there."
        for name in _MANAGED_SWITCHES
        if managed.get(name)
    ]
    errors = [error for error in said.get("errors", ()) if real(error.get("file") or "") == real(path)]
    if errors and not loaded.get(f"{source}Settings", {}).keys() & {"hooks", "enabledPlugins"}:
        cause = shorten(f"{errors[0].get('path')}: {errors[0].get('message')}", 200)
        found.append(f"It ignores all of {abbreviate_home(path)} ({cause}). Correct that.")
    return found

"""Copilot CLI, Cursor and VS Code also run Claude Code's hooks, and VS Code runs Copilot CLI's."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rollback_hooks.base.model.events import Event
from rollback_hooks.base.model.host import Host, Site
from rollback_hooks.base.system import locations
from rollback_hooks.hosts.settings.entries import mentions_our_hooks
from rollback_hooks.hosts.settings.settings_host import SettingsHost


def real_sender(host: str, payload: dict[str, Any], environment: Mapping[str, str]) -> str:
    """Return the name of the host that has sent this to the hook of `host`."""
    if host == "claude-code" and "cursor_version" in payload:
        return "cursor"
    if host == "claude-code" and "timestamp" in payload:
        # Of the three hosts that may have sent it, only VS Code sets neither variable.
        if "COPILOT_PROJECT_DIR" in environment:
            return "copilot"
        return host if "CLAUDE_PROJECT_DIR" in environment else "vscode"
    if host == "copilot" and "hook_event_name" in payload and "COPILOT_PROJECT_DIR" not in environment:
        return "vscode"
    return host


def has_hooks_of_its_own(host: Host, event: Event) -> bool:
    """Then the event comes through those too."""
    start = Path(event.launched_in or event.cwd)
    sites = Site(start), Site(locations.find_root(start)), Site(None)
    return isinstance(host, SettingsHost) and any(mentions_our_hooks(host.settings_path(each)) for each in sites)


def warning_for(host: Host, event: Event) -> list[str]:
    """For a borrower without hooks of its own. The matcher of Claude Code's never fires in Copilot CLI."""
    if host.name == "copilot" and event.kind == "session_started":
        return [f"The tool calls of Copilot CLI are not protected. {host.advice}"]
    return []

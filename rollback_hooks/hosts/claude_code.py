"""Claude Code."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from rollback_hooks.base.shipped import shipped
from rollback_hooks.events import Event, EventKind
from rollback_hooks.hookspecs import hookimpl
from rollback_hooks.host import Host, Probe, Site
from rollback_hooks.hosts.hook_table import COMMON_EVENTS, HookTableHost, Payload, all_but
from rollback_hooks.hosts.settings_file import Settings, SettingsFile

# Agent is here because a subagent's calls send events of their own.
_READ_ONLY = frozenset(
    {"Read", "Glob", "Grep", "LS", "LSP", "NotebookRead", "WebFetch", "WebSearch", "ToolSearch", "Agent", "Task"}
    | {"TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TaskOutput", "BashOutput", "SendMessage"}
    | {"AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "ListMcpResourcesTool", "ReadMcpResourceTool"}
)
_EDITORS = frozenset({"Write", "Edit", "MultiEdit", "NotebookEdit"})
_SHELLS = frozenset({"Bash", "PowerShell", "Monitor"})


class _Payload(Payload):
    prompt_id: str | None = None
    agent_id: str | None = None
    reason: str | None = None
    background_tasks: list[dict[str, Any]] | None = None


class ClaudeCode(HookTableHost):
    name = "claude-code"
    program = "claude"
    sandbox_setting = "Claude Code: sandbox.filesystem.allowWrite in settings.json"
    matcher = all_but(_READ_ONLY)
    events: ClassVar[dict[str, EventKind]] = COMMON_EVENTS | {
        "PostToolUseFailure": "tool_failed",
        "Interrupt": "turn_ended",
    }

    def parse(self, payload: dict[str, Any], environment: Mapping[str, str]) -> Event | None:
        got = _Payload.model_validate(payload)
        kind = self.events.get(got.hook_event_name)
        if kind is None or got.tool_name in _READ_ONLY or (got.prompt or "").startswith("<task-notification>"):
            return None
        if got.hook_event_name == "Interrupt":
            got.source = "refused" if got.reason == "permission_denied" else "interrupted"
        path = got.text("file_path", "notebook_path") if got.tool_name in _EDITORS else None
        tasks = got.background_tasks
        return Event(
            kind=kind,
            agent=self.name,
            launched_in=environment.get("CLAUDE_PROJECT_DIR") or None,
            turn_id=got.prompt_id,
            subagent=got.agent_id,
            command=got.text("command") if got.tool_name in _SHELLS else None,
            paths=(path,) if path else (),
            content=got.text("content", "new_string", "new_source") if path else None,
            background_task=got.tool_response.get("backgroundTaskId") if isinstance(got.tool_response, dict) else None,
            running_tasks=None if tasks is None else tuple(str(task.get("id")) for task in tasks),
            **got.common,
        )

    def settings_path(self, site: Site) -> Path:
        if site.workspace:
            # Unlike settings.json, this one also loads when Claude Code starts in a subfolder.
            return site.workspace / ".claude/settings.local.json"
        return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude") / "settings.json"

    def hook_entry(self, command: list[str], kind: EventKind) -> dict[str, Any]:
        return {"type": "command", "command": command[0], "args": command[1:]}

    def obstacles(self, settings: Settings) -> list[str]:
        return ["Its settings have disableAllHooks. Remove that."] if settings.get("disableAllHooks") else []

    def probe(self, site: Site, event: Event) -> Probe | None:
        enabled = SettingsFile(self.settings_path(site)).values.get("enabledPlugins") or {}
        found = super().probe(site, event)
        if found or not any(on and name.startswith("rollback-hooks@") for name, on in enabled.items()):
            return found
        return Probe(["sh", f"{shipped('adapters')}/claude-code/hooks/forward.sh"], self.shell_call(event))


@hookimpl
def register_hosts() -> list[Host]:
    return [ClaudeCode()]

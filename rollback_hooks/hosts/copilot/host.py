"""GitHub Copilot CLI."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from rollback_hooks.base.model.events import Event, EventKind, Outcome
from rollback_hooks.base.model.home_files import HomeFiles, inside
from rollback_hooks.base.model.host import Probe, Site
from rollback_hooks.base.model.own_files import HOOK_MARK
from rollback_hooks.hosts.copilot import settings as copilot_settings
from rollback_hooks.hosts.hook_table import text_in
from rollback_hooks.hosts.patches import moved_paths, patched_paths
from rollback_hooks.hosts.settings.entries import mentions_our_hooks
from rollback_hooks.hosts.settings.settings_host import SettingsHost
from rollback_hooks.hosts.warning_relay import (
    UNPROTECTED,
    context_with_warnings,
    is_our_own_prompt,
    or_else_reply,
    reason_to_hold,
)

_EVENTS = "sessionStart userPromptSubmitted preToolUse postToolUse postToolUseFailure agentStop sessionEnd"
# A subagent's calls send events of their own, so "task" is here.
_READ_ONLY = frozenset(
    {
        "view",
        "glob",
        "grep",
        "rg",
        "web_fetch",
        "web_search",
        "ask_user",
        "report_intent",
        "update_todo",
        "skill",
        "sql",
    }
    | {
        "task",
        "read_agent",
        "write_agent",
        "session_store_sql",
        "list_agents",
        "read_bash",
        "list_bash",
        "fetch_copilot_cli_documentation",
        "Read",
    }
)
_EDITORS = frozenset({"create", "edit", "Write", "Edit"})
_SHELLS = frozenset({"bash", "Bash"})


def _either(*names: str, default: object = None) -> Any:
    return Field(default, validation_alias=AliasChoices(*names))


class _Payload(BaseModel):
    """A payload of Copilot CLI, which spells its fields as Claude Code does when it runs Claude Code's hooks."""

    model_config = ConfigDict(defer_build=True)

    cwd: str
    timestamp: datetime | None = None
    session_id: str = _either("sessionId", "session_id", default="default")
    parent_id: str | None = _either("parentAgentId", "parent_agent_id")
    tool_name: str | None = _either("toolName", "tool_name")
    tool_input: Any = _either("toolArgs", "tool_input")
    tool_result: Any = _either("toolResult", "tool_result")
    stop_reason: str | None = _either("stopReason", "stop_reason")
    error: Any = None
    prompt: str | None = None
    source: str | None = None
    reason: str | None = None

    @property
    def kind(self) -> EventKind | None:
        """Return the kind of event that the fields imply. Copilot CLI's own payloads do not name their event."""
        if self.tool_name is not None:
            return (
                "after_tool" if self.tool_result is not None else "before_tool" if self.error is None else "tool_failed"
            )
        marks: dict[EventKind, str | None] = {
            "turn_started": self.prompt,
            "turn_ended": self.stop_reason,
            "session_started": self.source,
            "session_ended": self.reason,
        }
        return next((kind for kind, mark in marks.items() if mark is not None), None)


def turn_id_at(moment: datetime) -> str:
    """Return the id of a turn that began then. It is a hash, so that the ids of two turns differ at their start."""
    return hashlib.sha256(b"%d" % round(moment.timestamp() * 1000)).hexdigest()[:12]


class Copilot(SettingsHost):
    name = "copilot"
    program = "copilot"
    oldest_version = "1.0.102"
    settings_version = 1
    shell = "bash"
    before_tool_event = "preToolUse"
    project_variables = ("COPILOT_PROJECT_DIR", "CLAUDE_PROJECT_DIR")
    _moved_paths = staticmethod(moved_paths)

    def _home_files(self) -> list[HomeFiles]:
        folder = copilot_settings.user_folder()
        return [
            *inside(folder, "settings.json mcp-config.json copilot-instructions.md hooks agents skills", "save"),
            *inside(folder, "config.json", "watch", is_rewritten=True),
        ]

    def parse(self, payload: dict[str, Any], environment: Mapping[str, str]) -> Event | None:
        parsed = _Payload.model_validate(payload)
        if (kind := parsed.kind) is None or parsed.tool_name in _READ_ONLY or is_our_own_prompt(parsed.prompt):
            return None
        if parsed.parent_id and parsed.tool_name is None:
            # A subagent has a session of its own. Its work belongs to the turn that started it.
            return None
        arguments = parsed.tool_input if isinstance(parsed.tool_input, dict) else {"input": parsed.tool_input}
        path = text_in(arguments, "path") if parsed.tool_name in _EDITORS else None
        patch = text_in(arguments, "input", "patch") if parsed.tool_name == "apply_patch" else None
        is_shell = parsed.tool_name in _SHELLS
        goes_on = is_shell and (arguments.get("mode") == "async" or arguments.get("detach") is True)
        return Event(
            kind=kind,
            agent=self.name,
            cwd=parsed.cwd,
            launched_in=environment.get("COPILOT_PROJECT_DIR") or None,
            session_id=parsed.parent_id or parsed.session_id,
            subagent=parsed.session_id if parsed.parent_id else None,
            # A prompt that comes through two hooks has the same time in both.
            turn_id=turn_id_at(parsed.timestamp) if parsed.timestamp and kind == "turn_started" else None,
            prompt=parsed.prompt,
            reason=parsed.source,
            tool_name=parsed.tool_name,
            tool_input=arguments if parsed.tool_name else {},
            command=text_in(arguments, "command") if is_shell else None,
            paths=(path,) if path else patched_paths(patch),
            content=text_in(arguments, "file_text", "new_str") if path else patch,
            replaces=text_in(arguments, "old_str") if path else None,
            background_task="shell" if goes_on and kind == "after_tool" else None,
            # Of several hooks for a prompt, only the last one's context arrives.
            carries_context=kind != "turn_started",
            can_warn=False,
        )

    def _real_sender(self, payload: dict[str, Any], environment: Mapping[str, str]) -> str:
        """Return the name of the sender. VS Code also runs Copilot CLI's hooks."""
        return "vscode" if "hook_event_name" in payload and "COPILOT_PROJECT_DIR" not in environment else self.name

    def _warnings_without_own_hooks(self, event: Event) -> list[str]:
        """Return a warning at a session's start, since the matcher of Claude Code's hooks never fires here."""
        if event.kind == "session_started":
            return [f"The tool calls of Copilot CLI are not protected. {self.advice}"]
        return []

    def reply(self, kind: EventKind, payload: dict[str, Any], outcome: Outcome) -> dict[str, Any] | None:
        if outcome.denials and kind == "before_tool":
            return {"permissionDecision": "deny", "permissionDecisionReason": context_with_warnings(outcome)}
        if outcome.denials and kind == "turn_ended":
            return {"decision": "block", "reason": reason_to_hold(outcome)}
        return {"additionalContext": said} if (said := context_with_warnings(outcome)) else None

    def settings_path(self, site: Site) -> Path:
        folder = site.workspace / ".github" if site.workspace else copilot_settings.user_folder()
        return folder / "hooks/rollback-hooks.json"

    def hook_command(self, site: Site) -> list[str]:
        """Return the hook's command, which in a project does nothing if the user has the hooks too.

        Calls have no id by which a second delivery could be known, so a project's hook gives way to the user's.
        """
        if site.workspace is None:
            return super().hook_command(site)
        of_the_user = '"${COPILOT_HOME:-$HOME/.copilot}/hooks/rollback-hooks.json"'
        return ["sh", "-c", f'grep -qs {HOOK_MARK} {of_the_user} || exec "$@"', "sh", *super().hook_command(site)]

    def probe_of_the_file(self, site: Site, event: Event) -> Probe | None:
        """Return a probe without the obstacles in Copilot CLI's own settings, which VS Code does not read."""
        gives_way = site.workspace and mentions_our_hooks(self.settings_path(Site(None)))
        return None if gives_way else super().probe(site, event)

    def probe(self, site: Site, event: Event) -> Probe | None:
        if (found := self.probe_of_the_file(site, event)) is None:
            return None
        root, start = Path(event.cwd), Path(event.launched_in or event.cwd)
        around = copilot_settings.obstacles(root, start, is_project_hook=site.workspace is not None)
        return replace(found, obstacles=found.obstacles + around)

    def hook_entries(self, command: str) -> dict[str, dict[str, Any]]:
        """Return entries that never fail, since Copilot CLI blocks a tool whose hook fails.

        The start of a session reports a failure instead.
        """
        complaint = {"additionalContext": UNPROTECTED}
        # Copilot CLI reads the first field, and VS Code the second.
        at_the_start = or_else_reply(command, complaint | {"hookSpecificOutput": complaint})
        return {
            name: {
                "type": "command",
                "bash": at_the_start if name == "sessionStart" else f"({command}) || true",
                "timeoutSec": 600,
            }
            for name in _EVENTS.split()
        }

    def example_payload(self, event: Event) -> dict[str, Any]:
        call = {"toolName": "bash", "toolArgs": {"command": event.command}}
        return {"sessionId": event.session_id, "cwd": event.cwd} | call

"""Cursor, by its documentation and the source of its SDK."""

import json
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from rollback_hooks.base.model.events import Event, EventKind, Outcome
from rollback_hooks.base.model.home_files import HomeFiles, inside
from rollback_hooks.base.model.host import Probe, Site
from rollback_hooks.hosts.claude_code.host import ClaudeCode
from rollback_hooks.hosts.cursor_subagents import chat_of
from rollback_hooks.hosts.hook_table import text_in
from rollback_hooks.hosts.settings.command_line import as_one_command
from rollback_hooks.hosts.settings.settings_host import SettingsHost
from rollback_hooks.hosts.warning_relay import (
    UNPROTECTED,
    context_with_warnings,
    is_our_own_prompt,
    or_else_reply,
    reason_to_hold,
)

_EVENTS: dict[str, EventKind] = {
    "sessionStart": "session_started",
    "beforeSubmitPrompt": "turn_started",
    "preToolUse": "before_tool",
    "postToolUse": "after_tool",
    "postToolUseFailure": "tool_failed",
    "stop": "turn_ended",
    "sessionEnd": "session_ended",
}
_READ_ONLY = frozenset(
    {"Read", "Grep", "Glob", "List", "LS", "SemanticSearch", "ReadLints", "WebSearch", "WebFetch", "Task"}
)
_EDITORS = frozenset({"Write", "Edit", "StrReplace"})
_WITH_CONTEXT = ("session_started", "turn_started", "before_tool", "after_tool", "tool_failed")


class _Payload(BaseModel):
    model_config = ConfigDict(defer_build=True)

    hook_event_name: str
    conversation_id: str = "default"
    generation_id: str | None = None
    workspace_roots: list[str] = []
    cwd: str | None = None
    prompt: str | None = None
    status: str | None = None
    tool_name: str | None = None
    tool_input: Any = None
    tool_use_id: str | None = None


class Cursor(SettingsHost):
    name = "cursor"
    program = "cursor"
    settings_version = 1
    shell = "bash"
    # Cursor logs a hook that prints nothing as failed.
    empty_reply = b"{}\n"
    notes = ("This follows Cursor's documentation, and has not been tried on Cursor itself.",)

    def _home_files(self) -> list[HomeFiles]:
        folder = Path.home() / ".cursor"
        return [
            *inside(folder, "hooks.json mcp.json rules commands skills", "save"),
            *inside(folder, "cli-config.json", "save", is_rewritten=True),
        ]

    def is_found(self) -> bool:
        return super().is_found() or shutil.which("cursor-agent") is not None

    def parse(self, payload: dict[str, Any], environment: Mapping[str, str]) -> Event | None:
        parsed = _Payload.model_validate(payload)
        kind = _EVENTS.get(parsed.hook_event_name) or ClaudeCode.events.get(parsed.hook_event_name)
        if kind is None or is_our_own_prompt(parsed.prompt):
            return None
        project = next(iter(parsed.workspace_roots), None) or environment.get("CURSOR_PROJECT_DIR")
        starts_a_task = (kind, parsed.tool_name) == ("before_tool", "Task")
        chat = chat_of(parsed.conversation_id, project or "", kind, starts_a_task=starts_a_task)
        subagent = None if chat == parsed.conversation_id else parsed.conversation_id
        # The end of a subagent is not the end of its parent's turn.
        if parsed.tool_name in _READ_ONLY or (subagent and parsed.tool_name is None):
            return None
        arguments = parsed.tool_input if isinstance(parsed.tool_input, dict) else {}
        named = text_in(arguments, "file_path", "path")
        path = named if parsed.tool_name in _EDITORS else None
        command = text_in(arguments, "command") if parsed.tool_name == "Shell" else None
        return Event(
            kind=kind,
            agent=self.name,
            cwd=parsed.cwd or project or environment.get("PWD", ""),
            launched_in=project,
            session_id=chat,
            turn_id=None if subagent else parsed.generation_id,
            subagent=subagent,
            prompt=parsed.prompt,
            reason="interrupted" if kind == "turn_ended" and parsed.status in ("aborted", "error") else None,
            call_id=parsed.tool_use_id,
            tool_name=parsed.tool_name,
            tool_input=arguments,
            # As a command, a deletion is known for one: the alarm and the repeat guard go by that.
            command=shlex.join(["rm", "--", named]) if parsed.tool_name == "Delete" and named else command,
            workdir=(text_in(arguments, "working_directory", "cwd") or None) if command else None,
            paths=(path,) if path else (),
            content=text_in(arguments, "content", "contents", "new_string") if path else None,
            replaces=text_in(arguments, "old_string") if path else None,
            carries_context=kind in _WITH_CONTEXT,
            can_warn=False,
        )

    def reply(self, kind: EventKind, payload: dict[str, Any], outcome: Outcome) -> dict[str, Any] | None:
        """Return Cursor's reply. It never says "allow", which would pass over the person's own rules."""
        said = context_with_warnings(outcome)
        if outcome.denials and kind == "before_tool":
            # Its documentation gives the model the first message, and its CLI gives it the second.
            return {"permission": "deny", "agent_message": said, "user_message": said}
        if outcome.denials and kind == "turn_ended":
            return {"followup_message": reason_to_hold(outcome)}
        return {"additional_context": said} if said and kind in _WITH_CONTEXT else {}

    def settings_path(self, site: Site) -> Path:
        return (site.workspace or Path.home()) / ".cursor/hooks.json"

    def hook_entries(self, command: str) -> dict[str, dict[str, Any]]:
        """Return entries that first change to the project's folder.

        The user's hooks start in ~/.cursor, from where they would not find the project's service.
        """
        line = f'cd "${{CURSOR_PROJECT_DIR:-.}}" 2>/dev/null; {command}'
        at_the_start = or_else_reply(line, {"additional_context": UNPROTECTED})
        return {
            name: {"command": as_one_command(at_the_start if name == "sessionStart" else line), "timeout": 600}
            for name in _EVENTS
        }

    def probe(self, site: Site, event: Event) -> Probe | None:
        """Return the hook as Cursor's CLI starts it: with the event as a here-document."""
        if (found := super().probe(site, event)) is None:
            return None
        *shell, line = found.command
        return replace(
            found,
            command=[*shell, f"{line} <<'CURSOR_HOOK_EOF'\n{json.dumps(found.payload)}\nCURSOR_HOOK_EOF"],
            uses_stdin=False,
            folder=site.workspace or self.settings_path(site).parent,
            variables={"CURSOR_PROJECT_DIR": event.cwd},
        )

    def example_payload(self, event: Event) -> dict[str, Any]:
        call = {"tool_name": "Shell", "tool_input": {"command": event.command}}
        where = {"conversation_id": event.session_id, "workspace_roots": [event.cwd], "cwd": ""}
        return {"hook_event_name": "preToolUse"} | where | call

"""Gemini CLI."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from rollback_hooks.base.model.events import Event, EventKind
from rollback_hooks.base.model.home_files import HomeFiles, inside
from rollback_hooks.base.model.host import Site
from rollback_hooks.hosts.gemini import settings as gemini_settings
from rollback_hooks.hosts.hook_table import HookTableHost, Payload, all_but

_READ_ONLY = frozenset(
    {"read_file", "read_many_files", "list_directory", "glob", "grep_search", "google_web_search", "web_fetch"}
    | {"ask_user", "write_todos", "activate_skill", "get_internal_docs", "enter_plan_mode", "exit_plan_mode"}
    | {"list_mcp_resources", "read_mcp_resource", "update_topic"}
)
_EDITORS = ("write_file", "replace")


class Gemini(HookTableHost):
    name = "gemini"
    program = "gemini"
    oldest_version = "0.72.0"
    settings_dialect = gemini_settings.DIALECT
    sandbox_setting = "Gemini CLI: tools.sandboxAllowedPaths in settings.json"
    shell_tool = "run_shell_command"
    matcher = all_but(_READ_ONLY)
    notes = ("Gemini CLI runs hooks only in a folder that you have trusted.",)
    shell = "bash"
    project_variables = ("GEMINI_PROJECT_DIR", "CLAUDE_PROJECT_DIR")
    events: ClassVar[dict[str, EventKind]] = {
        "SessionStart": "session_started",
        "PreCompress": "session_started",
        "BeforeAgent": "turn_started",
        "BeforeTool": "before_tool",
        "AfterTool": "after_tool",
        "AfterAgent": "turn_ended",
        "SessionEnd": "session_ended",
    }

    def _home_files(self) -> list[HomeFiles]:
        folder = gemini_settings.home() / ".gemini"
        return [
            *inside(folder, "settings.json commands skills", "save"),
            *inside(folder, "GEMINI.md", "save", is_rewritten=True),
            *inside(folder, "oauth_creds.json .env", "watch", is_rewritten=True),
        ]

    def parse(self, payload: dict[str, Any], environment: Mapping[str, str]) -> Event | None:
        parsed = Payload.model_validate(payload)
        kind, compresses = self.events.get(parsed.hook_event_name), parsed.hook_event_name == "PreCompress"
        if kind is None or parsed.tool_name in _READ_ONLY or (compresses and payload.get("trigger") != "manual"):
            return None
        parsed.source = "compact" if compresses else parsed.source
        parsed.prompt = parsed.prompt and parsed.prompt.rpartition("</hook_context>")[2].strip()
        path = parsed.text("file_path") if parsed.tool_name in _EDITORS else None
        failed = isinstance(parsed.tool_response, dict) and parsed.tool_response.get("error")
        return Event(
            kind="tool_failed" if failed else kind,
            agent=self.name,
            launched_in=environment.get("GEMINI_PROJECT_DIR") or None,
            command=parsed.text("command") if parsed.tool_name == self.shell_tool else None,
            workdir=parsed.text("dir_path", "directory") if parsed.tool_name == self.shell_tool else None,
            paths=(path,) if path else (),
            content=parsed.text("content", "new_string") if path else None,
            replaces=parsed.text("old_string") if path else None,
            background_task="shell" if parsed.arguments.get("is_background") else None,
            carries_context=kind != "before_tool" and not compresses,
            **parsed.common,
        )

    def denial(self, kind: EventKind, reason: str) -> dict[str, Any]:
        return {"decision": "deny", "reason": reason}

    def settings_path(self, site: Site) -> Path:
        return (site.workspace or gemini_settings.home()) / gemini_settings.SETTINGS

    def hook(self, command: str) -> dict[str, Any]:
        # Its default of a minute would cut off a [verify] command.
        return {"name": gemini_settings.HOOK_NAME, "timeout": 600_000} | super().hook(command)

    def hook_entries(self, command: str) -> dict[str, dict[str, Any]]:
        table = super().hook_entries(command)
        # The automatic one comes before each request to the model, whether or not anything is compressed.
        table["PreCompress"]["matcher"] = "manual"
        return table

    def project_files(self, root: Path, start: Path) -> list[Path]:
        return [start / gemini_settings.SETTINGS]

    def obstacles_around(self, path: Path, root: Path, start: Path) -> list[str]:
        return gemini_settings.obstacles(start)

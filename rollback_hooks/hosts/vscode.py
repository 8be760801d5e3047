"""VS Code's own agent, by its documentation and source. It runs Copilot CLI's hooks, with events of its own."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from platformdirs import user_config_path

from rollback_hooks.base.errors import ConfigError
from rollback_hooks.base.model.events import Event, EventKind, Outcome
from rollback_hooks.base.model.host import Host, Installation, Probe, Site
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.hosts import hook_table
from rollback_hooks.hosts.copilot.host import Copilot, turn_id_at
from rollback_hooks.hosts.hook_table import COMMON_EVENTS, Payload, text_in
from rollback_hooks.hosts.patches import moved_paths, patched_paths
from rollback_hooks.hosts.settings.settings_file import SettingsFile

# A subagent's calls send events of their own, so runSubagent is here.
_READ_ONLY = frozenset(
    {"read_file", "view_image", "list_dir", "file_search", "grep_search", "semantic_search", "test_search"}
    | {"search_workspace_symbols", "list_code_usages", "read_project_structure", "get_errors", "get_changed_files"}
    | {"get_terminal_output", "get_task_output", "terminal_selection", "terminal_last_command", "testFailure"}
    | {"copilot_getNotebookSummary", "read_notebook_cell_output", "get_vscode_api", "tool_search", "manage_todo_list"}
    | {"fetch_webpage", "github_repo", "github_text_search", "vscode_askQuestions"}
    | {"runSubagent", "search_subagent", "explore_subagent"}
)
_EDITORS = frozenset({"create_file", "replace_string_in_file", "insert_edit_into_file", "edit_notebook_file"})
_SHELL = "run_in_terminal"
_OWN_FOLDERS = (".vscode", ".vscode-insiders", ".vscode-server", ".vscode-server-insiders")
_SHARED = "VS Code and Copilot CLI share these hooks."


class _Payload(Payload):
    timestamp: datetime | None = None

    def edit(self) -> dict[str, Any]:
        """Return the fields of an Event that say what an edit tool writes."""
        if self.tool_name == "apply_patch":
            return {"paths": patched_paths(self.text("input")), "content": self.text("input")}
        if self.tool_name == "multi_replace_string_in_file" and isinstance(
            replacements := self.arguments.get("replacements"), list
        ):
            paths = (text_in(change, "filePath") for change in replacements if isinstance(change, dict))
            return {"paths": tuple(dict.fromkeys(filter(None, paths))), "content": json.dumps(replacements)}
        if self.tool_name in _EDITORS and (path := self.text("filePath")):
            content = self.text("content", "newString", "code", "newCode")
            return {"paths": (path,), "content": content, "replaces": self.text("oldString")}
        return {}


class VSCode(Host):
    name = "vscode"
    program = "code"
    _moved_paths = staticmethod(moved_paths)

    def is_found(self) -> bool:
        """Return whether VS Code is on this machine. On macOS it puts no program on the PATH."""
        return super().is_found() or any((Path.home() / folder).is_dir() for folder in _OWN_FOLDERS)

    def parse(self, payload: dict[str, Any], environment: Mapping[str, str]) -> Event | None:
        # A window without a folder sends no `cwd`.
        parsed = _Payload.model_validate({"cwd": environment.get("PWD", "")} | payload)
        if (kind := COMMON_EVENTS.get(parsed.hook_event_name)) is None or parsed.tool_name in _READ_ONLY:
            return None
        is_shell = parsed.tool_name == _SHELL
        goes_on = is_shell and (parsed.arguments.get("isBackground") is True or parsed.arguments.get("mode") == "async")
        return Event(
            kind=kind,
            agent=self.name,
            turn_id=turn_id_at(parsed.timestamp) if parsed.timestamp and kind == "turn_started" else None,
            command=parsed.text("command") if is_shell else None,
            background_task="shell" if goes_on and kind == "after_tool" else None,
            can_ask=True,
            **parsed.edit(),
            **parsed.common,
        )

    def reply(self, kind: EventKind, payload: dict[str, Any], outcome: Outcome) -> dict[str, Any] | None:
        return hook_table.encode_reply(kind, payload, outcome, _denial)

    def install(self, site: Site) -> Installation:
        """Return what was done to Copilot CLI's file. A second file beside it would be run by both programs."""
        done = Copilot().install(site)
        untried = "This follows VS Code's documentation, and has not been tried on VS Code itself."
        return replace(done, host=self.name, notes=[*done.notes, _SHARED, untried])

    def uninstall(self, site: Site) -> Installation:
        done = Copilot().uninstall(site)
        return replace(done, host=self.name, notes=[_SHARED] if done.changed else [])

    def probe(self, site: Site, event: Event) -> Probe | None:
        if not self.is_found() or (found := Copilot().probe_of_the_file(site, event)) is None:
            return None
        call = {"tool_name": _SHELL, "tool_input": {"command": event.command}, "tool_use_id": event.session_id}
        return replace(
            found,
            command=["sh", *found.command[1:]],
            payload={"hook_event_name": "PreToolUse", "session_id": event.session_id, "cwd": event.cwd} | call,
            obstacles=found.obstacles + _obstacles(found.paths[0], site, Path(event.cwd)),
            folder=Path(event.cwd),
            variables={},
        )


def _denial(kind: EventKind, reason: str) -> dict[str, Any]:
    if kind == "turn_ended":
        return {"hookSpecificOutput": {"hookEventName": "Stop", "decision": "block", "reason": reason}}
    return hook_table.usual_denial(kind, reason)


def _obstacles(hooks: Path, site: Site, root: Path) -> list[str]:
    if site.workspace is None and hooks.parent.resolve() != (Path.home() / ".copilot/hooks").resolve():
        return [f"It reads ~/.copilot/hooks, and not {abbreviate_home(hooks.parent)}. Install without COPILOT_HOME."]
    for path in (root / ".vscode/settings.json", user_config_path("Code") / "User/settings.json"):
        # VS Code goes on with a file that it cannot read. It allows trailing commas, as JSON5 does.
        with suppress(ConfigError, OSError):
            if (is_on := SettingsFile(path, "json5").values.get("chat.useHooks")) is not None:
                return [] if is_on else [f"{abbreviate_home(path)} turns chat.useHooks off. Remove that."]
    return []

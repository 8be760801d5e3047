"""Claude Code."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from rollback_hooks.base.errors import ConfigError
from rollback_hooks.base.model.events import Event, EventKind
from rollback_hooks.base.model.home_files import HomeFiles, inside
from rollback_hooks.base.model.host import Installation, Probe, Site
from rollback_hooks.base.strings import shorten, summarize_names
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.base.system.shipped import shipped
from rollback_hooks.hosts.claude_code import chat as claude_chat
from rollback_hooks.hosts.claude_code import settings as claude_settings
from rollback_hooks.hosts.hook_table import (
    COMMON_EVENTS,
    HookTableHost,
    Payload,
    all_but,
)
from rollback_hooks.hosts.settings.command_line import as_one_command
from rollback_hooks.hosts.settings.entries import all_hooks, our_hooks, replacing_ours
from rollback_hooks.hosts.settings.settings_file import Settings, SettingsFile
from rollback_hooks.hosts.settings.settings_host import entries_to_install, install_command, store_named_in
from rollback_hooks.hosts.versions import Version, format_version, installed_version

# Agent is here because a subagent's calls send events of their own.
_READ_ONLY = frozenset(
    {"Read", "Glob", "Grep", "LS", "LSP", "NotebookRead", "WebFetch", "WebSearch", "ToolSearch", "Agent", "Task"}
    | {"TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TaskOutput", "BashOutput", "SendMessage"}
    | {"AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "ListMcpResourcesTool", "ReadMcpResourceTool"}
)
_OUR_SKILL = ("rollback-hooks", "rollback-hooks:undo")
"""The names of our skill. Loading a skill can run commands, but ours has none, and is loaded just before an undo."""
_EDITORS = frozenset({"Write", "Edit", "MultiEdit", "NotebookEdit"})
_SHELLS = frozenset({"Bash", "PowerShell", "Monitor"})

_REPLIES_NOT_SHOWN = ("Interrupt", "SessionEnd")
_OLDEST_VERSION = (2, 1, 0)
_FIRST_VERSION_WITH_EVENT = {"Interrupt": (2, 1, 335)}
"""The events that the oldest supported version does not know."""
_FIRST_VERSION_TO_SKIP_UNKNOWN_EVENTS = (2, 1, 101)
"""Earlier versions drop the whole settings file for one such event, the user's deny rules included."""


class _Payload(Payload):
    prompt_id: str | None = None
    agent_id: str | None = None
    reason: str | None = None
    duration_ms: float | None = None
    background_tasks: list[dict[str, Any]] | None = None


class ClaudeCode(HookTableHost):
    name = "claude-code"
    program = "claude"
    sandbox_setting = "Claude Code: sandbox.filesystem.allowWrite in settings.json"
    project_variables = ("CLAUDE_PROJECT_DIR",)
    matcher = all_but(_READ_ONLY)
    _session_variable = "CLAUDE_CODE_SESSION_ID"
    _chat_files = claude_chat.IN_A_PROJECT
    events: ClassVar[dict[str, EventKind]] = COMMON_EVENTS | {
        "PostToolUseFailure": "tool_failed",
        "Interrupt": "turn_ended",
    }

    def _home_files(self) -> list[HomeFiles]:
        folder = claude_settings.user_folder()
        return [
            *inside(folder, "settings.json keybindings.json CLAUDE.md", "save"),
            *inside(folder, "rules skills agents commands hooks output-styles", "save"),
            *inside(folder, "projects/*/memory agent-memory", "save", is_rewritten=True),
            *inside(folder, ".credentials.json .claude.json ../.claude.json", "watch", is_rewritten=True),
        ]

    def parse(self, payload: dict[str, Any], environment: Mapping[str, str]) -> Event | None:
        parsed = _Payload.model_validate(payload)
        kind = self.events.get(parsed.hook_event_name)
        if kind is None or parsed.tool_name in _READ_ONLY or (parsed.prompt or "").startswith("<task-notification>"):
            return None
        if parsed.tool_name == "Skill" and parsed.text("skill") in _OUR_SKILL:
            return None
        if parsed.hook_event_name == "Interrupt":
            parsed.source = "refused" if parsed.reason == "permission_denied" else "interrupted"
        path = parsed.text("file_path", "notebook_path") if parsed.tool_name in _EDITORS else None
        tasks = parsed.background_tasks
        return Event(
            kind=kind,
            agent=self.name,
            launched_in=environment.get("CLAUDE_PROJECT_DIR") or None,
            turn_id=parsed.prompt_id,
            subagent=parsed.agent_id,
            command=parsed.text("command") if parsed.tool_name in _SHELLS else None,
            paths=(path,) if path else (),
            content=parsed.text("content", "new_string", "new_source") if path else None,
            replaces=parsed.text("old_string") if path else None,
            background_task=parsed.tool_response.get("backgroundTaskId")
            if isinstance(parsed.tool_response, dict)
            else None,
            running_tasks=None if tasks is None else tuple(str(task.get("id")) for task in tasks),
            ran_for=None if parsed.duration_ms is None else parsed.duration_ms / 1000,
            can_ask=True,
            can_warn=parsed.hook_event_name not in _REPLIES_NOT_SHOWN,
            **parsed.common,
        )

    def _real_sender(self, payload: dict[str, Any], environment: Mapping[str, str]) -> str:
        """Return the name of the sender. Copilot CLI, Cursor and VS Code also run Claude Code's hooks."""
        if "cursor_version" in payload:
            return "cursor"
        if "timestamp" not in payload:
            return self.name
        # Of the three hosts that may have sent it, only VS Code sets neither variable.
        if "COPILOT_PROJECT_DIR" in environment:
            return "copilot"
        return self.name if "CLAUDE_PROJECT_DIR" in environment else "vscode"

    def settings_path(self, site: Site) -> Path:
        if site.workspace:
            # Unlike settings.json, this one also loads when Claude Code starts in a subfolder.
            return site.workspace / claude_settings.LOCAL
        return claude_settings.user_folder() / "settings.json"

    def hook(self, command: str) -> dict[str, Any]:
        """Return a hook that also works in Cursor, which runs these too."""
        return super().hook(as_one_command(command))

    @cached_property
    def _version(self) -> Version | None:
        return installed_version("claude")

    def supported_events(self) -> list[str]:
        version = max(self._version or _OLDEST_VERSION, _OLDEST_VERSION)
        return [name for name in self.events if _FIRST_VERSION_WITH_EVENT.get(name, _OLDEST_VERSION) <= version]

    def install(self, site: Site) -> Installation:
        if too_old := self._why_too_old():
            raise ConfigError(f"{too_old} Its settings were left as they are.")
        installation = claude_chat.install(site, super().install(site))
        if shared := self._replace_shared_hooks(site):
            installation = replace(installation, changed=True, paths=[*installation.paths, shared])
        if "Interrupt" in self.supported_events():
            return installation
        needed = format_version(_FIRST_VERSION_WITH_EVENT["Interrupt"])
        note = (
            f"No Claude Code {needed} or later is on the PATH, so a call that you stop with Esc has no known author. "
            "Install again once there is one."
        )
        return replace(installation, notes=[*installation.notes, note])

    def _replace_shared_hooks(self, site: Site) -> Path | None:
        """Replace our hooks in the team's settings, and return that file if it has changed.

        We never add hooks there, but a person may have moved ours there.
        """
        if site.workspace is None:
            return None
        path, entries = site.workspace / claude_settings.SHARED, entries_to_install(self, site)
        # If that file cannot be read, Claude Code runs no hook from it either.
        with suppress(ConfigError):
            file = SettingsFile(path)
            present = {name: entries[name] for name in our_hooks(file.values) if name in entries}
            if file.edit(replacing_ours(present)):
                return path
        return None

    def uninstall(self, site: Site) -> Installation:
        had_files = claude_chat.uninstall(site)
        installation = super().uninstall(site)
        return replace(installation, changed=installation.changed or had_files)

    def _why_too_old(self) -> str | None:
        if self._version is None or self._version >= _OLDEST_VERSION:
            return None
        found, oldest = format_version(self._version), format_version(_OLDEST_VERSION)
        return f"Claude Code {found} is too old for these hooks. Upgrade it to {oldest} or later."

    def obstacles(self, settings: Settings) -> list[str]:
        found = []
        if too_old := self._why_too_old():
            found.append(too_old)
        if self._version is None:
            return found
        name, ours = f"Claude Code {format_version(self._version)}", our_hooks(settings)
        unknown = [event for event in ours if event not in self.supported_events()]
        if unknown and self._version < _FIRST_VERSION_TO_SKIP_UNKNOWN_EVENTS:
            found.append(
                f"{name} does not know {', '.join(unknown)}, and so ignores the whole settings file, "
                "your permission rules included. Install the hooks again."
            )
        return found

    def project_files(self, root: Path, start: Path) -> list[Path]:
        return claude_settings.project_files(root, start)

    def obstacles_around(self, path: Path, root: Path, start: Path) -> list[str]:
        return claude_settings.obstacles(path, root, start)

    def probe(self, site: Site, event: Event) -> Probe | None:
        installed = super().probe(site, event)
        found = installed or self._probe_of_the_plugin(site, event)
        about_the_chat = self._warnings_about_the_chat(site, Path(event.launched_in or event.cwd)) if installed else []
        return found and replace(found, warnings=found.warnings + about_the_chat + _warnings_about_plugin_copies())

    def _warnings_about_the_chat(self, site: Site, start: Path) -> list[str]:
        site = Site(site.workspace, store_named_in(claude_settings.values_in(self.settings_path(site))))
        if outdated := claude_chat.outdated_files(site):
            names = summarize_names(list(map(abbreviate_home, outdated)), 2)
            return [f"/undo needs {names}, which is missing or old. Run `{install_command(self.name, site)}`."]
        has_mods = self._version and self._version >= claude_chat.FIRST_VERSION_WITH_MODS
        if has_mods and site.workspace not in (None, start) and claude_chat.outdated_files(Site(None, site.store)):
            remedy = install_command(self.name, Site(None, site.store))
            return [f"In a subfolder it loads no project's mod, so /undo has no dialog here. Run `{remedy}`."]
        if has_mods and (cause := claude_chat.why_the_mod_fails(site)):
            return [f"The mod does not load ({shorten(cause, 200)}), so /undo cannot ask, or change the conversation."]
        return []

    def _probe_of_the_plugin(self, site: Site, event: Event) -> Probe | None:
        root, start = Path(event.cwd), Path(event.launched_in or event.cwd)
        project = self.project_files(root, start)
        for path in [*project, self.settings_path(Site(None))]:
            plugins = claude_settings.values_in(path).get("enabledPlugins")
            ours = (
                [on for name, on in plugins.items() if name.startswith("rollback-hooks@")]
                if isinstance(plugins, dict)
                else []
            )
            if not ours:
                continue
            if not any(ours) or (path in project) != bool(site.workspace):
                return None
            plugin = Path(shipped("adapters"), "claude-code")
            hook = dict(all_hooks(SettingsFile(plugin / "hooks/hooks.json").values))["PreToolUse"]
            return Probe(
                [self.shell, "-c", hook["command"]],
                self.example_payload(event),
                self.obstacles_around(path, root, start),
                paths=[path],
                folder=start,
                variables={"CLAUDE_PROJECT_DIR": str(start), "CLAUDE_PLUGIN_ROOT": str(plugin)},
            )
        return None


def _warnings_about_plugin_copies() -> list[str]:
    """Return a warning for each installed copy of our plugin whose hooks differ from those that we ship.

    Claude Code runs its own copy of a plugin from a marketplace, which no upgrade of ours reaches.
    """
    warnings = []
    # Claude Code does not document this list, so one of another shape is passed over.
    with suppress(ConfigError, OSError, AttributeError, KeyError, TypeError):
        plugins = SettingsFile(claude_settings.user_folder() / "plugins/installed_plugins.json").values["plugins"]
        shipped_hooks = SettingsFile(Path(shipped("adapters"), "claude-code/hooks/hooks.json")).values
        for name, copies in plugins.items():
            for copy in copies if name.startswith("rollback-hooks@") else ():
                if SettingsFile(Path(copy["installPath"], "hooks/hooks.json")).values != shipped_hooks:
                    warnings.append(
                        f"The hooks of the plugin {name} differ from this release's. Run `claude plugin update {name}`."
                    )
    return warnings

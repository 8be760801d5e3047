"""OpenClaw. The plugin in adapters/openclaw passes on its hooks' arguments as they are."""

import glob
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from rollback_hooks.base.errors import ConfigError
from rollback_hooks.base.model import own_files
from rollback_hooks.base.model.events import Event, EventKind
from rollback_hooks.base.model.home_files import HomeFiles, inside
from rollback_hooks.base.model.host import Installation, Probe, Site
from rollback_hooks.base.system.files import stamp
from rollback_hooks.base.system.shipped import shipped
from rollback_hooks.hosts.generic import Generic
from rollback_hooks.hosts.openclaw import config as openclaw_config
from rollback_hooks.hosts.openclaw import settings as settings
from rollback_hooks.hosts.openclaw import workspaces
from rollback_hooks.hosts.patches import patched_paths
from rollback_hooks.hosts.settings import shipped_folders
from rollback_hooks.hosts.settings.settings_file import NeedsPasting, value_at
from rollback_hooks.hosts.settings.settings_host import install_command

_KINDS: dict[str, EventKind] = {
    "session_start": "session_started",
    "after_compaction": "session_started",
    "before_prompt_build": "turn_started",
    "before_tool_call": "before_tool",
    "tool_result_middleware": "after_tool",
    "before_agent_finalize": "turn_ended",
    "agent_end": "turn_ended",
    "session_end": "session_ended",
}
_READ_ONLY = frozenset(
    {"read", "web_search", "x_search", "web_fetch", "memory_search", "memory_get", "view_image", "message"}
    | {"sessions_list", "sessions_history", "sessions_search", "session_status", "agents_list", "ask_user"}
    | {"tool_search", "tool_describe"}
)
_INNER_CALL = "tool_search_code:"
_MARK_OF_OUR_PLUGIN = b"local-plugins/rollback-hooks"


class _Payload(BaseModel):
    model_config = ConfigDict(defer_build=True)

    hook: str
    workspace: str
    event: dict[str, Any] = {}
    ctx: dict[str, Any] = {}
    expires: float | None = None


class OpenClaw(Generic):
    name = "openclaw"
    program = "openclaw"
    oldest_version = "2026.9.6"
    sandbox_setting = "OpenClaw: sandbox.docker.binds of the agent in openclaw.json"
    _config_name = "OpenClaw's config"

    def parse(self, payload: dict[str, Any], environment: Mapping[str, str]) -> Event | None:
        # Some hooks name the workspace themselves; for the others the plugin adds it.
        named = _table(payload.get("event")).get("cwd") or _table(payload.get("ctx")).get("workspaceDir")
        parsed = _Payload.model_validate({"workspace": named or environment.get("PWD")} | payload)
        kind, event = _KINDS.get(parsed.hook), parsed.event
        tool, arguments = event.get("toolName"), _table(event.get("params") or event.get("args"))
        details = _table(_table(event.get("result")).get("details"))
        # A wrapped call fires "before" twice, and its result only once: for the wrapper.
        if tool == "tool_call":
            tool, arguments = str(arguments.get("id")).rpartition(":")[2], _table(arguments.get("args"))
            details = _table(_table(details.get("result")).get("details"))
        if kind is None or tool in _READ_ONLY or str(event.get("toolCallId")).startswith(_INNER_CALL):
            return None
        if parsed.hook == "agent_end" and event.get("success"):
            return None
        patch = arguments.get("input") or arguments.get("command") if tool == "apply_patch" else None
        path = arguments.get("path") or arguments.get("file_path") if tool in ("write", "edit") else None
        edits = [_table(edit).get("newText") for edit in arguments.get("edits") or ()] if path else []
        return Event(
            kind="tool_failed" if event.get("isError") or details.get("exitCode") else kind,
            agent=self.name,
            cwd=parsed.workspace,
            launched_in=parsed.workspace,
            session_id=parsed.ctx.get("sessionId") or parsed.ctx.get("sessionKey") or "default",
            turn_id=parsed.ctx.get("runId"),
            prompt=event.get("prompt"),
            reason={"after_compaction": "compact", "agent_end": "interrupted"}.get(parsed.hook),
            call_id=event.get("toolCallId"),
            tool_name=tool,
            tool_input=arguments,
            command=arguments.get("command") if tool in ("exec", "bash") else None,
            workdir=arguments.get("workdir") if tool in ("exec", "bash") else None,
            paths=(path,) if path else patched_paths(patch),
            content=patch or (json.dumps(edits) if edits else arguments.get("content") if path else None),
            background_task=details.get("sessionId") if tool == "exec" and details.get("status") == "running" else None,
            expires=parsed.expires,
            carries_context=parsed.hook not in ("before_tool_call", "after_compaction"),
        )

    def install(self, site: Site) -> Installation:
        skill, edits = _skill_folder(site), settings.edits(site)
        for file, add, _ in edits:
            try:
                file.require_that_it_can_take(add)
            except ConfigError as error:
                raise NeedsPasting(error, add) from None
        changed = [shipped_folders.place(source, target) for source, target in _folders(site)]
        changed += [file.install(add, remove) for file, add, remove in edits]
        notes = [
            f"The plugin is enabled for all your OpenClaw workspaces (plugins.load.paths, {settings.ENTRY}).",
            "hooks.allowConversationAccess lets it see prompts and add lessons to them.",
            *settings.obstacles(settings.checked_config()),
            "Restart the Gateway to load it.",
        ]
        paths = [skill, settings.plugin_folder(), *(file.path for file, _, _ in edits)]
        return Installation(self.name, any(changed), paths, notes)

    def uninstall(self, site: Site) -> Installation:
        # The plugin serves every workspace, so one that it was never installed from has no say in it.
        if site.workspace and not _skill_folder(site).exists():
            return Installation(self.name, False, [_skill_folder(site)])
        edits = settings.edits(site)
        disabled = [file.uninstall(add, remove) for file, add, remove in edits]
        removed = [shipped_folders.take_away(source, target) for source, target in _folders(site)]
        notes = ["The plugin is now off for all your OpenClaw workspaces."] if any(disabled) else []
        paths = [*(target for _, target in _folders(site)), *(file.path for file, _, _ in edits)]
        return Installation(self.name, any(disabled + removed), paths, notes)

    def probe(self, site: Site, event: Event) -> Probe | None:
        if site.workspace or not settings.plugin_folder().exists():
            return None
        config, call = settings.checked_config(), {"toolName": "exec", "params": {"command": event.command}}
        return Probe(
            value_at(config, f"{settings.ENTRY}.config.command") or self.hook_command(site),
            {"hook": "before_tool_call", "workspace": event.cwd, "event": call, "ctx": {"sessionId": event.session_id}},
            settings.obstacles(config),
            settings.warnings(config) + self._warnings_about_differences(config),
            [file.path for file in settings.files()],
        )

    def _warnings_about_differences(self, config: dict[str, Any]) -> list[str]:
        """Return a warning if the plugin's files or its command differ from what `install` would write."""
        ours = _table(value_at(config, f"{settings.ENTRY}.config"))
        site = Site(None, Path(str(ours["store"])) if ours.get("store") else None)
        has_other_files = shipped_folders.differs(Path(shipped("adapters"), "openclaw"), settings.plugin_folder())
        if not has_other_files and ours.get("command") == self.hook_command(site):
            return []
        return [f"The plugin differs from what `install` writes. Run `{install_command(self.name, site)}`."]

    def _memory_in(self, root: Path) -> dict[str, str]:
        if not workspaces.is_a_workspace(root):
            return {}
        own = dict.fromkeys(workspaces.MEMORY, "the agent's memory")
        return own | dict.fromkeys(workspaces.workspaces_inside(root), "another agent's workspace")

    def _home_files(self) -> list[HomeFiles]:
        folder = openclaw_config.state_folder()
        configs, configured = workspaces.named_by_the_config(main := openclaw_config.main_file(), stamp(main))
        return [
            *(entry for workspace in configured for entry in inside(workspace, "*", "save", is_rewritten=True)),
            *inside(folder, "workspace*/* cron/jobs.json", "save", is_rewritten=True),
            *inside(folder, "skills", "save"),
            *(HomeFiles(glob.escape(str(file)), "save") for file in configs),
            *inside(folder, "credentials .env agents/*/agent/auth-profiles.json", "watch", is_rewritten=True),
        ]

    def _main_config_file(self) -> Path:
        return openclaw_config.main_file()

    def _config_files_to_save(self, root: Path) -> list[Path]:
        # OpenClaw sets that variable in its agents' shells, which may stand in any project.
        if not (os.environ.get("OPENCLAW_SHELL") or workspaces.is_a_workspace(root)):
            return []
        with suppress(OSError):
            workspaces.remember_what_the_config_names(root)
        return workspaces.config_files()

    def _config_files_in(self, root: Path) -> list[str]:
        return workspaces.config_files_in(root)

    def _warning_for_config_change(self, old: bytes, new: bytes) -> str | None:
        if _MARK_OF_OUR_PLUGIN not in old or _MARK_OF_OUR_PLUGIN in new:
            return None
        return (
            "That config is from before our plugin was installed, so protection ends for all agents. "
            "`rollback-hooks install openclaw` starts it again."
        )


def _table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _skill_folder(site: Site) -> Path:
    return (site.workspace or openclaw_config.state_folder()) / own_files.SKILL


def _folders(site: Site) -> list[tuple[Path, Path]]:
    """Return the source and the target of each folder that `install` copies.

    A skill that carries the package, as a wheel or as a clone, is the person's to replace.
    """
    skill, plugin = _skill_folder(site), (Path(shipped("adapters"), "openclaw"), settings.plugin_folder())
    was_dropped_in = (skill / "package").is_dir() or (skill / own_files.SKILL).is_dir()
    return [plugin] if was_dropped_in else [(Path(shipped("skills"), settings.ID), skill), plugin]

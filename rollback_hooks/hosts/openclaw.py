"""OpenClaw. The plugin in adapters/openclaw passes on its hooks' arguments as they are."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from rollback_hooks.base import own_files
from rollback_hooks.base.errors import ConfigError
from rollback_hooks.base.shipped import shipped
from rollback_hooks.events import Event, EventKind
from rollback_hooks.hookspecs import hookimpl
from rollback_hooks.host_kit.command import hook_command
from rollback_hooks.host_kit.host import Host, Installation, Probe, Site
from rollback_hooks.host_kit.settings_file import Edit, Settings, SettingsFile
from rollback_hooks.hosts import folders
from rollback_hooks.hosts.generic import Generic
from rollback_hooks.hosts.hook_table import patched_paths

_ID = "rollback-hooks"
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
    sandbox_setting = "OpenClaw: sandbox.docker.binds of the agent in openclaw.json"

    def parse(self, payload: dict[str, Any], environment: Mapping[str, str]) -> Event | None:
        # Some hooks name the workspace themselves; for the others the plugin adds it.
        named = _table(payload.get("event")).get("cwd") or _table(payload.get("ctx")).get("workspaceDir")
        got = _Payload.model_validate({"workspace": named or environment.get("PWD")} | payload)
        kind, event = _KINDS.get(got.hook), got.event
        tool, arguments = event.get("toolName"), _table(event.get("params") or event.get("args"))
        details = _table(_table(event.get("result")).get("details"))
        # A wrapped call fires "before" twice, and its result only once: for the wrapper.
        if tool == "tool_call":
            tool, arguments = str(arguments.get("id")).rpartition(":")[2], _table(arguments.get("args"))
            details = _table(_table(details.get("result")).get("details"))
        if kind is None or tool in _READ_ONLY or str(event.get("toolCallId")).startswith(_INNER_CALL):
            return None
        if got.hook == "agent_end" and event.get("success"):
            return None
        patch = arguments.get("input") if tool == "apply_patch" else None
        path = arguments.get("path") or arguments.get("file_path") if tool in ("write", "edit") else None
        edits = [_table(edit).get("newText") for edit in arguments.get("edits") or ()] if path else []
        return Event(
            kind="tool_failed" if event.get("isError") or details.get("exitCode") else kind,
            agent=self.name,
            cwd=got.workspace,
            launched_in=got.workspace,
            session_id=got.ctx.get("sessionId") or got.ctx.get("sessionKey") or "default",
            turn_id=got.ctx.get("runId"),
            prompt=event.get("prompt"),
            reason={"after_compaction": "compact", "agent_end": "interrupted"}.get(got.hook),
            call_id=event.get("toolCallId"),
            tool_name=tool,
            tool_input=arguments,
            command=arguments.get("command") if tool in ("exec", "bash") else None,
            workdir=arguments.get("workdir") if tool in ("exec", "bash") else None,
            paths=(path,) if path else patched_paths(patch),
            content=patch or (json.dumps(edits) if edits else arguments.get("content") if path else None),
            background_task=details.get("sessionId") if tool == "exec" and details.get("status") == "running" else None,
            expires=got.expires,
            carries_context=got.hook not in ("before_tool_call", "after_compaction"),
        )

    def install(self, site: Site) -> Installation:
        plugin, skill = _plugin_folder(), _skill_folder(site)
        try:
            file = _settings()
        except ConfigError as error:
            by_hand = f"openclaw plugins install {shipped('adapters')}/openclaw --force --accept-capabilities"
            raise ConfigError(f"{error} Or consent to the plugin yourself: {by_hand}") from None
        placed = [folders.place(source, target) for source, target in _folders(site)]
        notes = [
            f"The plugin is enabled for all your OpenClaw workspaces (plugins.load.paths, plugins.entries.{_ID}).",
            "hooks.allowConversationAccess lets it see prompts and add lessons to them.",
            "Restart the Gateway to load it.",
        ]
        changed = file.install(_enabling(site), _disable) or any(placed)
        return Installation(self.name, changed, [skill, plugin, file.path], notes)

    def uninstall(self, site: Site) -> Installation:
        # The plugin serves every workspace, so one that it was never installed from has no say in it.
        if site.workspace and not _skill_folder(site).exists():
            return Installation(self.name, False, [_skill_folder(site)])
        file = _settings()
        disabled = file.uninstall(_enabling(site), _disable)
        removed = [folders.take_away(source, target) for source, target in _folders(site)]
        notes = ["The plugin is now off for all your OpenClaw workspaces."] if disabled else []
        return Installation(self.name, disabled or any(removed), [_skill_folder(site), file.path], notes)

    def probe(self, site: Site, event: Event) -> Probe | None:
        if site.workspace or not _plugin_folder().exists():
            return None
        plugins = _table(_settings().values.get("plugins"))
        entry = _table(_table(plugins.get("entries")).get(_ID))
        on = entry.get("enabled") and plugins.get("enabled", True) and _ID not in plugins.get("deny", ())
        call = {"toolName": "exec", "params": {"command": event.command}}
        return Probe(
            _table(entry.get("config")).get("command") or self.hook_command(site),
            {"hook": "before_tool_call", "workspace": event.cwd, "event": call, "ctx": {"sessionId": event.session_id}},
            [] if on else [f"The plugin is off. Run `openclaw plugins enable {_ID}`."],
        )


def _table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _state() -> Path:
    profile = os.environ.get("OPENCLAW_PROFILE", "default")
    home = Path(os.environ.get("OPENCLAW_HOME") or Path.home())
    usual = home / (".openclaw" if profile in ("", "default") else f".openclaw-{profile}")
    return Path(os.environ.get("OPENCLAW_STATE_DIR") or usual).expanduser()


def _settings() -> SettingsFile:
    file = SettingsFile(Path(os.environ.get("OPENCLAW_CONFIG_PATH") or _state() / "openclaw.json").expanduser())
    shapes = {"plugins": dict, "plugins.load": dict, "plugins.load.paths": list, "plugins.allow": list}
    shapes |= {"plugins.deny": list, "plugins.entries": dict, f"plugins.entries.{_ID}": dict}
    for key, kind in (shapes | {f"plugins.entries.{_ID}.hooks": dict}).items():
        file.require(key, kind)
    return file


def _plugin_folder() -> Path:
    """Among OpenClaw's own files: a load path that vanishes with our package would spoil its config."""
    return _state() / "local-plugins" / _ID


def _skill_folder(site: Site) -> Path:
    return (site.workspace or _state()) / own_files.SKILL


def _folders(site: Site) -> list[tuple[Path, Path]]:
    return [
        (Path(shipped("skills"), _ID), _skill_folder(site)),
        (Path(shipped("adapters"), "openclaw"), _plugin_folder()),
    ]


def _enabling(site: Site) -> Edit:
    def enable(settings: Settings) -> None:
        plugins = settings.setdefault("plugins", {})
        paths = plugins.setdefault("load", {}).setdefault("paths", [])
        for names, ours in ((paths, str(_plugin_folder())), (plugins.get("allow") or [_ID], _ID)):
            if ours not in names:
                names.append(ours)
        config = {"command": hook_command("openclaw", site.store)} | ({"store": str(site.store)} if site.store else {})
        entry = plugins.setdefault("entries", {}).setdefault(_ID, {})
        entry |= {"enabled": True, "config": config}
        entry.setdefault("hooks", {})["allowConversationAccess"] = True

    return enable


def _disable(settings: Settings) -> None:
    plugins = settings.get("plugins", {})
    if plugins.get("entries", {}).pop(_ID, None) is None:
        return
    for names, ours in (
        (plugins.get("load", {}).get("paths", []), str(_plugin_folder())),
        (plugins.get("allow", []), _ID),
    ):
        names[:] = [name for name in names if name != ours]


@hookimpl
def register_hosts() -> list[Host]:
    return [OpenClaw()]

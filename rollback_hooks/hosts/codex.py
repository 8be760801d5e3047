"""Codex."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from rollback_hooks.base.files import read_if_present
from rollback_hooks.events import Event, EventKind
from rollback_hooks.hookspecs import hookimpl
from rollback_hooks.host_kit.host import Host, Site
from rollback_hooks.host_kit.settings_file import Settings
from rollback_hooks.hosts.hook_table import COMMON_EVENTS, HookTableHost, Payload, patched_paths

_TRUST = "Codex skips hooks, in silence, until you trust them: start `codex`, type /hooks, and trust ours."


_READ_ONLY = ("update_plan", "view_image", "request_user_input", "list_mcp_resources", "read_mcp_resource")


class _Payload(Payload):
    turn_id: str | None = None
    agent_id: str | None = None


def _home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")


class Codex(HookTableHost):
    name = "codex"
    program = "codex"
    sandbox_setting = "Codex: writable_roots under [sandbox_workspace_write] in config.toml"
    notes = (_TRUST,)
    events: ClassVar[dict[str, EventKind]] = COMMON_EVENTS

    def parse(self, payload: dict[str, Any], environment: Mapping[str, str]) -> Event | None:
        got = _Payload.model_validate(payload)
        if (kind := self.events.get(got.hook_event_name)) is None or got.tool_name in _READ_ONLY:
            return None
        patch = got.text("command") if got.tool_name == "apply_patch" else None
        return Event(
            kind=kind,
            agent=self.name,
            turn_id=got.turn_id,
            subagent=got.agent_id,
            command=got.text("command") if got.tool_name == self.shell_tool else None,
            workdir=got.text("workdir"),
            paths=patched_paths(patch),
            content=patch,
            **got.common,
        )

    def settings_path(self, site: Site) -> Path:
        return (site.workspace / ".codex" if site.workspace else _home()) / "hooks.json"

    def obstacles(self, settings: Settings) -> list[str]:
        # How Codex hashes a hook is its own affair. That it trusts none at all can be seen.
        return [] if b"trusted_hash" in (read_if_present(_home() / "config.toml") or b"") else [_TRUST]


@hookimpl
def register_hosts() -> list[Host]:
    return [Codex()]

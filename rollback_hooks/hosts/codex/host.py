"""Codex."""

import os
import pwd
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from rollback_hooks.base.model.events import Event, EventKind
from rollback_hooks.base.model.home_files import HomeFiles, inside
from rollback_hooks.base.model.host import Installation, Site
from rollback_hooks.base.system import gitdir
from rollback_hooks.base.system.locations import main_workspace_of
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.hosts.codex import settings as codex_settings
from rollback_hooks.hosts.hook_table import COMMON_EVENTS, HookTableHost, Payload
from rollback_hooks.hosts.patches import moved_paths, patched_paths
from rollback_hooks.hosts.settings.entries import is_ours, mentions_our_hooks
from rollback_hooks.hosts.settings.settings_file import SettingsFile, value_at

_READ_ONLY = ("update_plan", "view_image", "request_user_input", "list_mcp_resources", "read_mcp_resource")


class _Payload(Payload):
    turn_id: str | None = None
    agent_id: str | None = None


class Codex(HookTableHost):
    name = "codex"
    program = "codex"
    oldest_version = "0.177.3"
    sandbox_setting = "Codex: writable_roots under [sandbox_workspace_write] in config.toml"
    notes = (codex_settings.TRUST,)
    events: ClassVar[dict[str, EventKind]] = COMMON_EVENTS | {"Interrupt": "turn_ended"}
    _mount_points = (".agents", ".aws", ".codex")
    _moved_paths = staticmethod(moved_paths)

    def _home_files(self) -> list[HomeFiles]:
        folder = codex_settings.home()
        return [
            *inside(folder, "config.toml hooks.json AGENTS.md prompts skills/[!.]* ../.agents/skills", "save"),
            *inside(folder, "rules memories", "save", is_rewritten=True),
            *inside(folder, "auth.json", "watch", is_rewritten=True),
        ]

    @property
    def shell(self) -> str:
        """Return the account's own shell, which Codex takes whatever $SHELL says, or else `sh`."""
        with suppress(KeyError):
            if (own := pwd.getpwuid(os.getuid()).pw_shell).endswith(("/bash", "/zsh")):
                return own
        return "sh"

    def parse(self, payload: dict[str, Any], environment: Mapping[str, str]) -> Event | None:
        parsed = _Payload.model_validate(payload)
        if (kind := self.events.get(parsed.hook_event_name)) is None or parsed.tool_name in _READ_ONLY:
            return None
        if parsed.hook_event_name == "Interrupt":
            parsed.source = "interrupted"
        patch = parsed.text("command") if parsed.tool_name == "apply_patch" else None
        return Event(
            kind=kind,
            agent=self.name,
            turn_id=parsed.turn_id,
            subagent=parsed.agent_id,
            command=parsed.text("command") if parsed.tool_name == self.shell_tool else None,
            workdir=parsed.text("workdir"),
            paths=patched_paths(patch),
            content=patch,
            **parsed.common,
        )

    def settings_path(self, site: Site) -> Path:
        return (site.workspace / ".codex" if site.workspace else codex_settings.home()) / "hooks.json"

    def install(self, site: Site) -> Installation:
        """Install the hooks here, and in the main checkout of a linked worktree.

        In a linked worktree, Codex reads the main checkout's file, but only if the worktree has a .codex too.
        """
        here = super().install(site)
        if not site.workspace or (main := main_workspace_of(site.workspace)) == site.workspace or not gitdir.find(main):
            return here
        there = super().install(replace(site, workspace=main))
        return replace(here, changed=here.changed or there.changed, paths=here.paths + there.paths)

    def uninstall(self, site: Site) -> Installation:
        table = value_at(SettingsFile(self.settings_path(site)).values, "hooks")
        lists = [entries for entries in table.values() if isinstance(entries, list)] if isinstance(table, dict) else []
        done, main = super().uninstall(site), site.workspace and main_workspace_of(site.workspace)
        if any(is_ours(entry) for entries in lists for entry in entries[:-1]):
            done.notes.append(
                "Your hooks that came after ours have moved up, so Codex skips them. Trust them in /hooks."
            )
        if main and main != site.workspace and mentions_our_hooks(self.settings_path(Site(main))):
            done.notes.append(f"The main checkout still has the hooks. Run this in {abbreviate_home(main)} too.")
        return done

    def settings_files(self, root: Path, start: Path) -> list[Path]:
        files = [self.settings_path(Site(folder)) for folder in (root, main_workspace_of(root), None)]
        return [*files, *(file.with_name("config.toml") for file in files)]

    def project_files(self, root: Path, start: Path) -> list[Path]:
        return [self.settings_path(Site(main_workspace_of(root)))] if (root / ".codex").is_dir() else []

    def obstacles_around(self, path: Path, root: Path, start: Path) -> list[str]:
        return codex_settings.obstacles(path, start)

"""Ask Codex whether it would run our hooks. Only Codex knows how it merges its settings and hashes a hook."""

import os
from pathlib import Path

from rollback_hooks.base.strings import shorten, summarize_names
from rollback_hooks.base.system.files import read_if_present
from rollback_hooks.base.system.locations import real
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.hosts.jsonl_client import exchange
from rollback_hooks.hosts.settings.entries import is_ours
from rollback_hooks.hosts.settings.settings_file import value_at

TRUST = "Codex skips hooks, in silence, until you trust them: start `codex`, type /hooks, and trust ours."


def home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")


def obstacles(path: Path, start: Path) -> list[str]:
    """Return what keeps Codex from running the hooks in `path`."""
    questions = {
        "initialize": {"clientInfo": {"name": "rollback-hooks", "version": "1"}},
        "hooks/list": {"cwds": [str(start)]},
        "config/read": {"cwd": str(start), "includeLayers": True},
    }
    answers = exchange(
        ["codex", "app-server"],
        start,
        [{"id": method, "method": method, "params": params} for method, params in questions.items()],
        lambda line: line.get("id") in questions,
    )
    if not answers or not (listed := value_at(answers[1], "result.data")):
        # Without the program, all that can be seen is whether it trusts any hook at all.
        return [] if b"trusted_hash" in (read_if_present(home() / "config.toml") or b"") else [TRUST]
    listing, settings = listed[0], answers[2].get("result") or {}
    if errors := listing.get("errors"):
        return [f"It cannot load its settings ({shorten(str(errors[0].get('message')), 200)}). Correct that."]
    if value_at(settings, "config.features.hooks") is False:
        return ["Its config.toml has `hooks = false` under [features]. Remove that."]
    ours = [hook for hook in listing["hooks"] if is_ours(hook) and real(hook["sourcePath"]) == real(path)]
    if not ours:
        causes = [
            *listing.get("warnings", ()),
            *(layer.get("disabledReason") for layer in settings.get("layers") or ()),
        ]
        cause = next(filter(None, causes), "Start `codex` and type /hooks to see why.")
        return [f"It does not load {abbreviate_home(path)}. {shorten(cause, 400)}"]
    if any(hook["trustStatus"] not in ("trusted", "managed") for hook in ours):
        return [TRUST]
    if off := [hook["eventName"] for hook in ours if not hook["enabled"]]:
        return [f"Our hook for {summarize_names(off)} is turned off. Start `codex`, type /hooks, and turn it on."]
    return []

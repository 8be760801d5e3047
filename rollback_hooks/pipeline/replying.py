"""From an outcome to the bytes that a hook prints."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from rollback_hooks.base import locations
from rollback_hooks.base.errors import WorkspaceError
from rollback_hooks.base.strings import printable
from rollback_hooks.config import Config
from rollback_hooks.events import Event, EventKind, Outcome
from rollback_hooks.host_kit.host import Host

_WEEK = 7 * 86400


def render_reply(host: Host, kind: EventKind, payload: dict[str, Any], outcome: Outcome, config: Config) -> bytes:
    """The reply in the host's own words. Only here does a fault become a warning, or a denial."""
    denials, warnings = list(outcome.denials), list(outcome.warnings)
    for fault in dict.fromkeys(outcome.faults):
        if kind != "before_tool" or outcome.denials:
            warnings.append(fault)
        elif config.on_error == "block":
            denials.append(f'rollback-hooks cannot protect this call, and on_error is "block": {fault}')
            warnings.append(f"A tool call was blocked: {fault}")
        else:
            warnings.append(f"This tool call is not protected: {fault}")
    warnings = [f"rollback-hooks: {printable(warning)}" for warning in warnings]
    reply = host.reply(kind, payload, Outcome(list(outcome.context), denials, warnings, list(outcome.faults)))
    return b"" if reply is None else json.dumps(reply).encode() + b"\n"


def warn_once_of_refused_folder(error: WorkspaceError, event: Event) -> Outcome:
    """There is no store to remember that the session has been warned, so an empty file does."""
    with suppress(OSError):
        folder = locations.private_folder("warned")
        marker = folder / locations.name_for(Path(event.agent, event.session_id.replace("\0", "")))
        if marker.exists():
            return Outcome()
        for old in folder.iterdir():
            if time.time() - old.stat().st_mtime > _WEEK:
                os.unlink(old)
        marker.touch()
    return Outcome(warnings=[f"Nothing is protected here: {error}"])

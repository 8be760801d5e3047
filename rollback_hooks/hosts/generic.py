"""Any agent that can send our own small JSON event. docs/hosts/generic.md describes it."""

import os
from collections.abc import Mapping
from typing import Any

from rollback_hooks.base.errors import PayloadError
from rollback_hooks.base.model.events import Event, EventKind, Outcome
from rollback_hooks.base.model.host import Host
from rollback_hooks.hosts.patches import moved_paths


class Generic(Host):
    name = "generic"
    _moved_paths = staticmethod(moved_paths)

    def parse(self, payload: dict[str, Any], environment: Mapping[str, str]) -> Event | None:
        if "event" not in payload:
            raise PayloadError('The event has no "event" field. Add one, such as "before_tool" or "after_tool".')
        given = {name: value for name, value in payload.items() if value is not None}
        event = Event.model_validate({"agent": self.name, "cwd": ""} | given | {"kind": payload["event"]})
        cwd = os.path.normpath(os.path.join(environment.get("PWD", ""), event.cwd))
        return event.model_copy(update={"cwd": cwd})

    def reply(self, kind: EventKind, payload: dict[str, Any], outcome: Outcome) -> dict[str, Any] | None:
        said = {
            "context": outcome.context,
            "deny": outcome.denials,
            "warning": outcome.warnings,
            "ask": outcome.questions,
        }
        return {name: "\n\n".join(texts) for name, texts in said.items() if texts}

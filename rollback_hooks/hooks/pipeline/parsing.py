"""From a hook's bytes to an event."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from rollback_hooks.base.errors import PayloadError
from rollback_hooks.base.model.events import Event
from rollback_hooks.base.model.host import Host
from rollback_hooks.base.strings import size_text


def read_payload(host: Host, content: bytes, largest: int) -> dict[str, Any]:
    if len(content) > largest:
        raise PayloadError(f"The event is larger than {size_text(largest)}. Raise max_payload.")
    try:
        payload = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise _wrong_payload(host, f"The event is not JSON ({error}).") from None
    if not isinstance(payload, dict):
        raise _wrong_payload(host, "The event is not a JSON object.")
    return payload


def parse_event(host: Host, payload: dict[str, Any], environment: Mapping[str, str]) -> Event | None:
    """None for an event that is of no interest."""
    try:
        return host.parse(payload, environment)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        raise _wrong_payload(host, f"The event's field {where} is wrong ({problem['msg']}).") from None


def _wrong_payload(host: Host, problem: str) -> PayloadError:
    return PayloadError(f"{problem} `hook {host.name}` takes one event of that host on standard input.")

"""Convert our records to JSON."""

import dataclasses
import json
from datetime import datetime
from pathlib import PurePath
from typing import Any


def fields_of(record: Any) -> dict[str, Any]:
    """Return a dataclass's public fields. A field that is left out of the repr is private to the package."""
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record) if field.repr}


def _to_serializable(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat(timespec="milliseconds")
    if isinstance(value, PurePath):
        return str(value)
    return fields_of(value)


def to_json(value: object, indent: int | None = None) -> str:
    """Return the value as JSON in pure ASCII.

    A file name that is not UTF-8 thus stays valid JSON, and `os.fsencode` recovers its bytes.
    """
    return json.dumps(value, default=_to_serializable, indent=indent)

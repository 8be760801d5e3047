"""Our records as JSON."""

import dataclasses
import json
from datetime import datetime
from pathlib import PurePath
from typing import Any


def fields_of(record: Any) -> dict[str, Any]:
    """A dataclass's public fields. One that is left out of its repr is private to the package."""
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record) if field.repr}


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat(timespec="milliseconds")
    if isinstance(value, PurePath):
        return str(value)
    return fields_of(value)


def to_json(value: object, indent: int | None = None) -> str:
    """Pure ASCII, so that a file name that is not UTF-8 stays valid JSON and `os.fsencode` gets it back."""
    return json.dumps(value, default=_plain, indent=indent)

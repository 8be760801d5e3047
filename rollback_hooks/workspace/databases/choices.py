"""The databases that the user has added or removed. They lie beside the user's settings, where no repository can."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from rollback_hooks.base.errors import ConfigError
from rollback_hooks.base.system import locations
from rollback_hooks.base.system.files import read_if_present, write_atomically


@dataclass(frozen=True, slots=True)
class DatabaseChoice:
    url: str
    """The address, without its password."""
    is_protected: bool = True
    identity: str = ""
    """The server's system identifier. Another server at that address is not touched."""
    container: str = ""
    """The container whose client programs to use."""
    password: str = field(default="", repr=False)
    """The password, only if the person gave one that the project's .env files do not have."""


def _file() -> Path:
    return locations.user_settings().with_name("databases.json")


def _read_all() -> dict[str, dict[str, DatabaseChoice]]:
    try:
        stored = json.loads(read_if_present(_file()) or "{}")
        return {root: {name: DatabaseChoice(**choice) for name, choice in stored[root].items()} for root in stored}
    except (ValueError, TypeError, AttributeError) as error:
        raise ConfigError(f"{_file()} is damaged ({error}). Delete it, and run `databases add` again.") from None


def choices_of(project: Path) -> dict[str, DatabaseChoice]:
    """Return the choices by the database's name."""
    return _read_all().get(str(project), {})


def set_choice(project: Path, name: str, choice: DatabaseChoice) -> None:
    everything = _read_all()
    everything.setdefault(str(project), {})[name] = choice
    write_atomically(_file(), json.dumps(everything, default=asdict, indent=2).encode() + b"\n", 0o600)

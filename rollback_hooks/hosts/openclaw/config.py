"""Locate OpenClaw's own files, and read its config with the includes merged."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from rollback_hooks.base.errors import ConfigError
from rollback_hooks.base.strings import shorten
from rollback_hooks.base.system.files import read_if_present
from rollback_hooks.hosts.settings import json_text

_INCLUDE = "$include"
_DEEPEST_INCLUDE = 10


def state_folder() -> Path:
    profile = os.environ.get("OPENCLAW_PROFILE", "default")
    home = Path(os.environ.get("OPENCLAW_HOME") or Path.home())
    usual = home / (".openclaw" if profile in ("", "default") else f".openclaw-{profile}")
    return Path(os.environ.get("OPENCLAW_STATE_DIR") or usual).expanduser()


def main_file(state: Path | None = None) -> Path:
    return Path(os.environ.get("OPENCLAW_CONFIG_PATH") or (state or state_folder()) / "openclaw.json").expanduser()


def _read(file: Path, depth: int) -> Any:
    if depth > _DEEPEST_INCLUDE:
        raise ConfigError(f"{file} includes itself, or lies more than ten includes deep. Correct that.")
    if (content := read_if_present(file)) is None and depth:
        raise ConfigError(f"OpenClaw's config includes {file}, which is missing. Correct that.")
    try:
        return json_text.parse(content or b"", "json5")
    except ValueError as error:
        raise ConfigError(f"{file} is not valid JSON5 in UTF-8 ({shorten(str(error), 200)}). Correct that.") from None


def _included_by(table: dict[str, Any], file: Path) -> list[Path]:
    named = table.get(_INCLUDE, [])
    return [Path(os.path.normpath(file.parent / str(name))) for name in (named if isinstance(named, list) else [named])]


def merged() -> Any:
    """Return the config with its includes merged. Raise ConfigError where OpenClaw would not start."""
    return _resolved(_read(main_file(), 0), main_file(), 0)


def _resolved(value: Any, file: Path, depth: int) -> Any:
    if isinstance(value, list):
        return [_resolved(inner, file, depth) for inner in value]
    if not isinstance(value, dict):
        return value
    result: Any = {}
    for included in _included_by(value, file):
        result = _merge(result, _resolved(_read(included, depth + 1), included, depth + 1))
    own = {key: _resolved(inner, file, depth) for key, inner in value.items() if key != _INCLUDE}
    return _merge(result, own) if own else result


def _merge(earlier: Any, later: Any) -> Any:
    if isinstance(earlier, dict) and isinstance(later, dict):
        return earlier | {key: _merge(earlier.get(key), value) for key, value in later.items()}
    return earlier + later if isinstance(earlier, list) and isinstance(later, list) else later


def all_files(main: Path) -> list[Path]:
    """Return the main file and those that it includes, as far as they can be read."""
    found = [main]
    for file in found:
        with suppress(ConfigError, OSError):
            found += [path for path in dict.fromkeys(_includes_in(_read(file, 0), file)) if path not in found]
    return found


def _includes_in(value: Any, file: Path) -> Iterator[Path]:
    if isinstance(value, dict):
        yield from _included_by(value, file)
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _includes_in(inner, file)


def place_of(key: str) -> tuple[Path, list[str]]:
    """Return the file in which to set a dotted key, and the rest of that key there.

    Call `merged` first, which checks the files.

    A key beside a lone include would work too, but OpenClaw then refuses to write that whole section itself.
    """
    file, names, start = main_file(), key.split("."), 0
    table = _read(file, 0)
    for at, name in enumerate(names):
        while isinstance(table, dict) and len(table) == 1 and isinstance(table.get(_INCLUDE), str):
            file, start = _included_by(table, file)[0], at
            table = _read(file, 0)
        table = table.get(name) if isinstance(table, dict) else None
    return file, names[start:]

"""The settings, read from the user's hooks.toml and then the workspace's. hooks.example.toml explains them."""

import difflib
import operator
import os
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ByteSize, ConfigDict, Field, ValidationError

from rollback_hooks.base.errors import ConfigError, UsageError, describe
from rollback_hooks.base.model import own_files
from rollback_hooks.base.strings import parse_duration, parse_size, printable
from rollback_hooks.base.system import locations
from rollback_hooks.base.system.files import read_text

_MIB = 1 << 20
_GIB = 1 << 30


def _read_with(parse: Callable[[str], float]) -> BeforeValidator:
    """Return a validator that reads each value as text, so that a bare number is refused for lacking its unit."""

    def read(value: object) -> float:
        try:
            return parse(str(value))
        except UsageError as error:
            raise ValueError(str(error)) from None

    return BeforeValidator(read)


Seconds = Annotated[float, _read_with(lambda text: parse_duration(text).total_seconds()), Field(gt=0)]
Size = Annotated[ByteSize, _read_with(parse_size)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Capture(_Table):
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    max_file_size: Size = ByteSize(512 * _MIB)
    max_ignored_size: Size = ByteSize(2 * _GIB)
    max_git_size: Size = ByteSize(2 * _GIB)
    max_files: int = Field(default=500_000, gt=0)


class Loose(_Table):
    max_files: int = Field(default=10_000, gt=0)
    max_size: Size = ByteSize(256 * _MIB)


class DatabaseSettings(_Table):
    max_size: Size = ByteSize(_GIB)


class Home(_Table):
    save: tuple[str, ...] = ()
    watch: tuple[str, ...] = ()


class Watch(_Table):
    scan: Literal["auto", "observer", "full"] = "auto"
    debounce: Seconds = 0.3
    interval: Seconds = 2.0
    idle_timeout: Seconds = 1800.0


class Retention(_Table):
    max_age: Seconds = 30 * 86400.0
    max_size: Size = ByteSize(5 * _GIB)
    max_total_size: Size = ByteSize(20 * _GIB)


class Regressions(_Table):
    require: Literal["before", "after"] = "after"
    on_repeat: Literal["once", "warn", "deny"] = "once"


class Verify(_Table):
    command: str = ""
    on_failure: Literal["tell", "rollback"] = "tell"
    timeout: Annotated[Seconds, Field(le=540)] = 120.0


class PluginSettings(_Table):
    disable: tuple[str, ...] = ()


class Config(_Table):
    on_error: Literal["warn", "block"] = "warn"
    on_unprotected: Literal["ask", "warn"] = "ask"
    alarm: bool = True
    deadline: Seconds = 20.0
    max_payload: Size = ByteSize(64 * _MIB)
    leave_alone: tuple[str, ...] = ()
    capture: Capture = Capture.model_construct()
    loose: Loose = Loose.model_construct()
    databases: DatabaseSettings = DatabaseSettings.model_construct()
    home: Home = Home.model_construct()
    watch: Watch = Watch.model_construct()
    retention: Retention = Retention.model_construct()
    regressions: Regressions = Regressions.model_construct()
    verify: Verify = Verify.model_construct()
    plugins: PluginSettings = PluginSettings.model_construct()

    def leaves_alone(self, folder: Path) -> bool:
        return any(folder.is_relative_to(locations.real(os.path.expanduser(path))) for path in self.leave_alone)


USER_ONLY = (
    "max_payload",
    "leave_alone",
    "on_unprotected",
    "alarm",
    "loose",
    "home",
    "retention.max_total_size",
    "verify",
    "plugins",
)
"""The settings that count only in the user's own file.

A cloned repository can bring a settings file, and must not get to run code or to reach outside itself.
"""


@dataclass(frozen=True, slots=True)
class LoadedConfig:
    config: Config
    errors: list[ConfigError]
    """One error for each refused setting and each unreadable file. The other settings are in force."""
    warnings: list[str]

    def or_raise(self) -> "LoadedConfig":
        """Return self if nothing was refused. A command stops at a refusal, while a hook goes on."""
        if self.errors:
            raise self.errors[0]
        return self


def settings_files(root: Path | None) -> list[Path]:
    return [locations.user_settings(), *([root / own_files.SETTINGS] if root and root != locations.LOOSE else [])]


def load(root: Path | None, workspace_file: bytes | None = None) -> LoadedConfig:
    """Return the settings of `root`. `workspace_file` is the content of its settings file, if the disk has lost it."""
    config, merged = Config.model_construct(), dict[str, Any]()
    errors, warnings = [], []
    for path in settings_files(root):
        is_user_file = path == locations.user_settings()
        try:
            values = _read(path, None if is_user_file else workspace_file)
        except ConfigError as error:
            errors.append(error)
            continue
        if not values:
            continue
        errors += _remove_invalid_settings(path, values)
        for key in () if is_user_file else USER_ONLY:
            table, _, name = key.rpartition(".")
            if (values.get(table, {}) if table else values).pop(name, None) is not None:
                warnings.append(f"{path}: {key} is ignored here. It counts only in {locations.user_settings()}.")
        for key, value in values.items():
            merged[key] = merged.get(key, {}) | value if isinstance(value, dict) else value
        config = Config.model_validate(merged)
    return LoadedConfig(config, errors, warnings)


def _read(path: Path, content: bytes | None) -> dict[str, Any]:
    try:
        if content is not None:
            return tomllib.loads(content.decode("utf-8-sig", errors="replace"))
        return tomllib.loads(read_text(path)) if os.path.isfile(path) else {}
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}. Correct that line.") from None
    except OSError as error:
        raise ConfigError(f"{describe(error)}. Make that file readable.") from None


def _remove_invalid_settings(path: Path, values: dict[str, Any]) -> list[ConfigError]:
    """Return an error for each setting that cannot be used, and remove those from `values`."""
    try:
        Config.model_validate(values)
    except ValidationError as error:
        problems = error.errors()
    else:
        return []
    errors = []
    for problem in problems:
        # A number in the location is an index into a list, and that whole list is removed.
        *table, name = names = [part for part in problem["loc"] if isinstance(part, str)]
        (values[table[0]] if table else values).pop(name, None)
        key = printable(".".join(names))
        if problem["type"] == "extra_forbidden":
            similar_keys = difflib.get_close_matches(key, all_keys(), n=1)
            advice = f"Did you mean {similar_keys[0]}?" if similar_keys else "hooks.example.toml shows every setting."
            errors.append(ConfigError(f"{path}: there is no setting {key}. {advice}"))
        else:
            message = problem["msg"].removeprefix("Value error, ").replace("tuple", "list").rstrip(".")
            errors.append(ConfigError(f"{path}: {key}: {message}. Correct that setting."))
    return errors


def value_of(config: Config, key: str) -> Any:
    if key not in all_keys() or isinstance(value := operator.attrgetter(key)(config), _Table):
        raise UsageError(f"There is no setting {key!r}. hooks.example.toml shows every setting.")
    return value


def all_keys() -> list[str]:
    keys = []
    for name, field in Config.model_fields.items():
        inner = type(field.default).model_fields if isinstance(field.default, _Table) else ()
        keys += [name, *(f"{name}.{key}" for key in inner)]
    return keys

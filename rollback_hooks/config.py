"""Settings: the user's hooks.toml, then the workspace's. hooks.example.toml explains each."""

import difflib
import operator
import os
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ByteSize, ConfigDict, Field, ValidationError

from rollback_hooks.base import locations, own_files
from rollback_hooks.base.errors import ConfigError, UsageError, describe
from rollback_hooks.base.files import read_text
from rollback_hooks.base.strings import parse_duration, printable

_MIB = 1 << 20
_GIB = 1 << 30


def _seconds(value: object) -> object:
    try:
        return parse_duration(value).total_seconds() if isinstance(value, str) else value
    except UsageError as error:
        raise ValueError(str(error)) from None


Seconds = Annotated[float, BeforeValidator(_seconds), Field(gt=0)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Capture(_Table):
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    max_file_size: ByteSize = ByteSize(512 * _MIB)
    max_ignored_size: ByteSize = ByteSize(2 * _GIB)
    max_git_size: ByteSize = ByteSize(2 * _GIB)
    max_files: int = Field(default=500_000, gt=0)


class Loose(_Table):
    max_files: int = Field(default=10_000, gt=0)
    max_size: ByteSize = ByteSize(256 * _MIB)


class Watch(_Table):
    scan: Literal["auto", "full"] = "auto"
    debounce: Seconds = 0.3
    interval: Seconds = 2.0
    idle_timeout: Seconds = 1800.0


class Retention(_Table):
    max_age: Seconds = 30 * 86400.0
    max_size: ByteSize = ByteSize(5 * _GIB)
    max_total_size: ByteSize = ByteSize(20 * _GIB)


class Regressions(_Table):
    require: Literal["before", "after"] = "after"
    on_repeat: Literal["once", "warn", "deny"] = "once"


class Verify(_Table):
    command: str = ""
    on_failure: Literal["tell", "rollback"] = "tell"
    timeout: Annotated[Seconds, Field(le=540)] = 120.0


class Plugins(_Table):
    disable: tuple[str, ...] = ()


class Config(_Table):
    on_error: Literal["warn", "block"] = "warn"
    on_unprotected: Literal["ask", "warn"] = "ask"
    alarm: bool = True
    deadline: Seconds = 20.0
    max_payload: ByteSize = ByteSize(64 * _MIB)
    leave_alone: tuple[str, ...] = ()
    capture: Capture = Capture.model_construct()
    loose: Loose = Loose.model_construct()
    watch: Watch = Watch.model_construct()
    retention: Retention = Retention.model_construct()
    regressions: Regressions = Regressions.model_construct()
    verify: Verify = Verify.model_construct()
    plugins: Plugins = Plugins.model_construct()

    def leaves_alone(self, folder: Path) -> bool:
        return any(folder.is_relative_to(locations.real(os.path.expanduser(each))) for each in self.leave_alone)


USER_ONLY = (
    "max_payload",
    "leave_alone",
    "on_unprotected",
    "alarm",
    "loose",
    "retention.max_total_size",
    "verify",
    "plugins",
)
"""A cloned repository can bring a settings file, and must not get to run code or to reach outside itself."""


@dataclass(frozen=True, slots=True)
class LoadedConfig:
    config: Config
    errors: list[ConfigError]
    """One for each file that could not be used. The settings are as if it were absent."""
    warnings: list[str]

    def or_raise(self) -> "LoadedConfig":
        """A command stops at a broken file. A hook goes on without it."""
        if self.errors:
            raise self.errors[0]
        return self


def settings_files(root: Path | None) -> list[Path]:
    return [locations.user_settings(), *([root / own_files.SETTINGS] if root and root != locations.LOOSE else [])]


def load(root: Path | None) -> LoadedConfig:
    config, merged = Config.model_construct(), dict[str, Any]()
    errors, warnings = [], []
    for path in settings_files(root):
        try:
            values = _read(path)
            if not values:
                continue
            _validate(path, values)
        except ConfigError as error:
            errors.append(error)
            continue
        for key in () if path == locations.user_settings() else USER_ONLY:
            table, _, name = key.rpartition(".")
            if (values.get(table, {}) if table else values).pop(name, None) is not None:
                warnings.append(f"{path}: {key} is ignored here. It counts only in {locations.user_settings()}.")
        for key, value in values.items():
            merged[key] = merged.get(key, {}) | value if isinstance(value, dict) else value
        config = _validate(path, merged)
    return LoadedConfig(config, errors, warnings)


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path)) if os.path.isfile(path) else {}
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}. Correct that line.") from None
    except OSError as error:
        raise ConfigError(f"{describe(error)}. Make that file readable.") from None


def _validate(path: Path, values: dict[str, Any]) -> Config:
    try:
        return Config.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        key = printable(".".join(map(str, problem["loc"])))
        if problem["type"] != "extra_forbidden":
            message = problem["msg"].removeprefix("Value error, ").replace("tuple", "list").rstrip(".")
            raise ConfigError(f"{path}: {key}: {message}. Correct that setting.") from None
        close = difflib.get_close_matches(key, all_keys(), n=1)
        advice = f"Did you mean {close[0]}?" if close else "hooks.example.toml shows every setting."
        raise ConfigError(f"{path}: there is no setting {key}. {advice}") from None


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

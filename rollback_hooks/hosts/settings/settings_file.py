"""Edit a host's JSON settings so that the edit can be taken back to the byte."""

import copy
import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from rollback_hooks.base.errors import ConfigError
from rollback_hooks.base.strings import shorten
from rollback_hooks.base.system import locations
from rollback_hooks.base.system.files import read_if_present, write_atomically
from rollback_hooks.hosts.settings import json_text
from rollback_hooks.hosts.settings.json_text import Dialect

Settings = dict[str, Any]
Edit = Callable[[Settings], None]


class Unusable(ConfigError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path} was left as it is, because {cause}. Correct that, then try again.")
        self.path = path
        self.cause = cause


class NeedsPasting(ConfigError):
    """An error for a file that we cannot edit. Its message has the text for the person to merge in."""

    def __init__(self, cause: ConfigError, add: Edit) -> None:
        text = json.dumps(_edited({}, add), ensure_ascii=False)
        super().__init__(f"{cause} Or merge this into it by hand: {text}")


class SettingsFile:
    def __init__(self, path: Path, dialect: Dialect = "json") -> None:
        self.path = path
        self._dialect = dialect
        self._content = read_if_present(path)
        self.values = self._parse(self._content)

    def _parse(self, content: bytes | None) -> Settings:
        try:
            values = json_text.parse(content or b"", self._dialect)
        except UnicodeDecodeError:
            raise self.refusal("it is not saved as UTF-8") from None
        except ValueError as error:
            form = "JSON5" if self._dialect == "json5" else "JSON"
            raise self.refusal(f"it is not valid {form}: {shorten(str(error), 200)}") from None
        if not isinstance(values, dict):
            raise self.refusal("it is not a JSON object")
        return values

    def refusal(self, cause: str) -> Unusable:
        return Unusable(self.path, cause)

    @property
    def _memo(self) -> Path:
        return locations.data_home() / "installs" / locations.name_for(locations.real(self.path))

    def edit(self, change: Edit) -> bool:
        """Make a change that `uninstall` does not take back, and return whether it changed anything."""
        wanted = _edited(self.values, change)
        if wanted != self.values:
            self._write(wanted)
        return wanted != self.values

    def install(self, add: Edit, remove: Edit) -> bool:
        """Apply `add`, and return whether that changed the file.

        `add` may find our entries there already, and `remove` is the edit that takes them out.
        """
        wanted = _edited(self.values, add)
        if wanted == self.values:
            return False
        if _edited(self.values, remove) == self.values:
            before = {
                "content": None if self._content is None else self._content.hex(),
                "folder": self.path.parent.exists(),
            }
            locations.private_folder("installs")
            write_atomically(self._memo, json.dumps(before).encode(), 0o600)
        self._write(wanted)
        return True

    def uninstall(self, add: Edit, remove: Edit) -> bool:
        wanted = _edited(self.values, remove)
        if wanted == self.values:
            return False
        before = json.loads(read_if_present(self._memo) or "{}")
        original = None if before.get("content") is None else bytes.fromhex(before["content"])
        # The original goes through `add` and `remove`, since `remove` cannot tell the user's empty table from ours.
        was = self._parse(original)
        means_the_same = wanted == _edited(_edited(was, add), remove)
        # A comment may have been added since, and the original would not have it.
        if not before and not wanted and _is_plain(self._content) and not self.path.is_symlink():
            self.path.unlink()
        elif not before or not means_the_same or not _is_plain(self._content):
            self._write(was if before and means_the_same else wanted)
        elif original is not None:
            write_atomically(self.path, original)
        else:
            self.path.unlink()
            if not before["folder"]:
                with suppress(OSError):
                    self.path.parent.rmdir()
        self._memo.unlink(missing_ok=True)
        return True

    def require_that_it_can_take(self, change: Edit) -> None:
        if (wanted := _edited(self.values, change)) != self.values:
            self._content_for(wanted)

    def _content_for(self, values: Settings) -> bytes:
        if self._content is not None and not os.access(self.path, os.W_OK):
            raise self.refusal("it is read-only")
        try:
            return json_text.with_values(self._content or b"", values)
        except ValueError as error:
            raise self.refusal(shorten(str(error), 200)) from None

    def _write(self, values: Settings) -> None:
        content = self._content_for(values)
        try:
            write_atomically(self.path, content)
        except OSError as error:
            raise self.refusal(f"it cannot be written ({error.strerror})") from None


def value_at(settings: Settings, key: str) -> Any:
    """Return the value of a dotted key, or None if it is not there."""
    value: Any = settings
    for name in key.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _is_plain(content: bytes | None) -> bool:
    with suppress(ValueError):
        return json_text.parse(content or b"", "json") is not None
    return False


def _edited(values: Settings, edit: Edit) -> Settings:
    values = copy.deepcopy(values)
    edit(values)
    return values

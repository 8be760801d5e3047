"""Edit a host's JSON settings so that the edit can be taken back to the byte."""

import codecs
import copy
import functools
import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from rollback_hooks.base import locations
from rollback_hooks.base.errors import ConfigError
from rollback_hooks.base.files import read_if_present, write_atomically

Settings = dict[str, Any]
Edit = Callable[[Settings], None]


class SettingsFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._content = read_if_present(path)
        self.values = self._parse(self._content)

    def _parse(self, content: bytes | None) -> Settings:
        try:
            values = json.loads(content) if content and content.strip() else {}
        except (ValueError, RecursionError) as error:
            raise self.refusal(f"it is not valid JSON: {error}") from None
        if not isinstance(values, dict):
            raise self.refusal("it is not a JSON object")
        return values

    def refusal(self, cause: str) -> ConfigError:
        return ConfigError(f"{self.path} was left as it is, because {cause}. Correct that, then try again.")

    def require(self, key: str, kind: type) -> None:
        """If the dotted `key` is there, it has to be of that kind. Ask for its parents first."""
        *parents, name = key.split(".")
        table = functools.reduce(lambda outer, inner: outer.get(inner, {}), parents, self.values)
        if not isinstance(table.get(name, kind()), kind):
            raise self.refusal(f'its "{key}" is not {"a list" if kind is list else "an object"}')

    @property
    def _memo(self) -> Path:
        return locations.data_home() / "installs" / locations.name_for(locations.real(self.path))

    def edit(self, change: Edit) -> bool:
        """Make a change that is not to be taken back. Returns whether it changed anything."""
        wanted = _edited(self.values, change)
        if wanted != self.values:
            self._write(wanted)
        return wanted != self.values

    def install(self, add: Edit, remove: Edit) -> bool:
        """`add` may find our entries there already. `remove` takes them out."""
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
        if not before or wanted != _edited(_edited(self._parse(original), add), remove):
            self._write(wanted)
        elif original is not None:
            write_atomically(self.path, original)
        else:
            self.path.unlink()
            if not before["folder"]:
                with suppress(OSError):
                    self.path.parent.rmdir()
        self._memo.unlink(missing_ok=True)
        return True

    def _write(self, values: Settings) -> None:
        write_atomically(self.path, laid_out_like(values, self._content or b""))


def laid_out_like(values: Settings, model: bytes) -> bytes:
    """As JSON, with the indent, line ends and BOM of another file."""
    indent = re.search(rb"^[ \t]+(?=\")", model, re.MULTILINE)
    text = json.dumps(values, indent=os.fsdecode(indent[0]) if indent else 2, ensure_ascii=False) + "\n"
    text = text.replace("\n", "\r\n") if b"\r\n" in model else text
    bom = codecs.BOM_UTF8 if model.startswith(codecs.BOM_UTF8) else b""
    return bom + text.encode(errors="backslashreplace")


def _edited(values: Settings, edit: Edit) -> Settings:
    values = copy.deepcopy(values)
    edit(values)
    return values

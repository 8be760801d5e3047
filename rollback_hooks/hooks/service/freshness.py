"""Check whether a service still runs on the code, the settings and the store that it started with."""

import os
import sysconfig
from contextlib import suppress
from pathlib import Path

from rollback_hooks.base.model import config
from rollback_hooks.base.system.files import stamp
from rollback_hooks.workspace.store.database import FILE_NAME

_PACKAGE = Path(__file__).parents[2]


class Freshness:
    """A check that the code and the user's settings are unchanged."""

    def __init__(self) -> None:
        # Installing or removing any package, ours or a plugin, touches the folder of all of them.
        self._always_checked = [*map(str, config.settings_files(None)), sysconfig.get_path("purelib"), __file__]
        self._source_files = list(map(str, _PACKAGE.rglob("*.py")))
        self._stamps = {path: stamp(path) for path in self._always_checked + self._source_files}

    def holds(self, *, thoroughly: bool = False) -> bool:
        paths = self._always_checked + self._source_files if thoroughly else self._always_checked
        return all(stamp(path) == self._stamps[path] for path in paths)


class RootFreshness:
    """A check that one root's settings and store are unchanged."""

    def __init__(self, root: Path) -> None:
        self._stamps = {path: stamp(path) for path in config.settings_files(root)[1:]}
        self._database: tuple[Path, int] | None = None

    def watch_store(self, folder: Path) -> None:
        """Remember which file the store's database is.

        An open database goes on taking writes after it has been deleted or emptied, and they would be lost.
        """
        self._database = folder / FILE_NAME, (folder / FILE_NAME).stat().st_ino

    def holds(self) -> bool:
        return all(stamp(path) == seen for path, seen in self._stamps.items()) and self.has_its_store()

    def has_its_store(self) -> bool:
        with suppress(OSError):
            if self._database is None:
                return True
            found = os.stat(self._database[0])
            is_in_place = os.path.realpath(self._database[0].parent) == str(self._database[0].parent)
            return is_in_place and found.st_ino == self._database[1] and found.st_size > 0
        return False

"""Remember our entries in a host's settings file, and put them back where an agent's call has taken them.

A note in the data folder has those entries, and nothing else of the file. Every process that handles events shares it.
"""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from rollback_hooks.base.errors import ConfigError
from rollback_hooks.base.system import locations
from rollback_hooks.base.system.files import locked, read_if_present, stamp, write_atomically
from rollback_hooks.base.system.open_files import OpenFiles
from rollback_hooks.hosts.settings import git_exclude
from rollback_hooks.hosts.settings.entries import mentions_our_hooks, our_entries, require_the_shape
from rollback_hooks.hosts.settings.json_text import Dialect
from rollback_hooks.hosts.settings.settings_file import Settings, SettingsFile

_FOLDER = "hooks"


@dataclass(frozen=True, slots=True)
class Note:
    """What we remember of one settings file. Times are those of `time.time_ns()`."""

    entries: dict[str, list[Any]]
    has_other_settings: bool
    missing_since: int = 0
    """The time at which a call began without the entries. Only one that began earlier can have taken them."""
    put_back_at: int = 0
    other_settings_went: bool = False
    is_news: bool = False
    """Whether the last repair has yet to be reported."""


@dataclass(frozen=True)
class HookFile:
    """A settings file that may hold our hooks. `workspace` is None for one of the user's."""

    path: Path
    dialect: Dialect
    workspace: Path | None = None
    settings_version: int | None = None

    @cached_property
    def _note_path(self) -> Path:
        return locations.data_home() / _FOLDER / locations.name_for(self.path)

    def version(self) -> tuple[str, str]:
        """Return a value that changes whenever the file or its note does."""
        return stamp(self.path), stamp(self._note_path)

    def note(self) -> Note | None:
        with suppress(ValueError, TypeError):
            return Note(**json.loads(read_if_present(self._note_path) or b""))
        return None

    def _save(self, note: Note) -> None:
        if note != self.note():
            write_atomically(self._note_path, json.dumps(asdict(note)).encode(), 0o600)

    def _current_note(self) -> Note:
        with suppress(ConfigError, OSError):
            if mentions_our_hooks(self.path):
                settings = SettingsFile(self.path, self.dialect).values
                ours = our_entries(settings)
                return Note(ours, settings.get("hooks") != ours or bool(settings.keys() - {"hooks", "version"}))
        return Note({}, False)

    def refresh_note(self) -> bool:
        """Update the note, and return whether the file has our hooks.

        The call that begins cannot have taken what is missing by now.
        """
        if not self._current_note().entries and not self._note_path.exists():
            return False
        with locked(locations.private_folder(_FOLDER)):
            now, note = self._current_note(), self.note()
            if now.entries:
                self._save(
                    replace(
                        note or now, entries=now.entries, has_other_settings=now.has_other_settings, missing_since=0
                    )
                )
            elif note and not note.missing_since:
                self._save(replace(note, missing_since=time.time_ns()))
        return bool(now.entries)

    def has_lost_entries(self, since: int) -> bool:
        note = self.note()
        if note is None or 0 < note.missing_since <= since or (self.workspace and not self.workspace.is_dir()):
            return False
        return not note.entries.keys() <= self._current_note().entries.keys()

    def put_back(self, since: int) -> None:
        """Add the entries that have gone since then to whatever the file now has. Raises Unusable."""
        with locked(locations.private_folder(_FOLDER)):
            if not self.has_lost_entries(since) or (note := self.note()) is None:
                return
            file = SettingsFile(self.path, self.dialect)
            if self.is_tracked():
                raise file.refusal("git tracks it, and a change could stop a switch, a rebase or `git stash pop`")
            if self.is_being_written():
                raise file.refusal("a program is still writing it")
            require_the_shape(file, list(note.entries))
            went = note.has_other_settings and not file.values

            def add_the_missing(settings: Settings) -> None:
                present = our_entries(settings)
                if self.settings_version is not None:
                    settings.setdefault("version", self.settings_version)
                for name in (name for name in note.entries if name not in present):
                    settings.setdefault("hooks", {}).setdefault(name, []).extend(note.entries[name])

            file.edit(add_the_missing)
            self._save(
                replace(note, missing_since=0, put_back_at=time.time_ns(), other_settings_went=went, is_news=True)
            )

    def take_news(self) -> Note | None:
        with locked(locations.private_folder(_FOLDER)):
            if (note := self.note()) is None or not note.is_news:
                return None
            self._save(replace(note, is_news=False))
            return note

    def is_tracked(self) -> bool:
        return git_exclude.is_tracked(self.path)

    def is_being_written(self) -> bool:
        return OpenFiles(self.path).has_a_writer(str(locations.real(self.path)))

    def reset_note(self) -> None:
        if (now := self._current_note()).entries:
            self._save(now)
        else:
            self._note_path.unlink(missing_ok=True)


@contextmanager
def changing_on_purpose(path: Path, dialect: Dialect) -> Iterator[None]:
    """Keep what the block does to the file from being repaired, even while a call is under way."""
    with locked(locations.private_folder(_FOLDER)):
        yield
        HookFile(path, dialect).reset_note()

"""What is known of a session across stores: its turn, the roots that it has touched, and those of each open call.

Each fact is a small file in the session's own folder, so that parallel hooks need no lock.
"""

import hashlib
import json
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from rollback_hooks.base.system import locations
from rollback_hooks.base.system.files import read_if_present, temporary_name
from rollback_hooks.base.system.locations import Root
from rollback_hooks.workspace.store.turns import SessionKey

_LONGEST_CALL = 86400


class CurrentTurn(NamedTuple):
    id: str
    started: int
    root: Root
    """The root in which the turn began, which is where its prompt is stored."""


class PinnedCall(NamedTuple):
    call_id: str
    roots: list[Root]
    """The call's roots, beginning with the one in which the agent worked."""


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]


class SessionIndex:
    def __init__(self, session: SessionKey) -> None:
        self._folder = f"{locations.data_home()}/sessions/{_digest(*session)}"

    def _read(self, name: str) -> Any:
        """Return the file's value, or None. A power cut can leave a file empty, since a hook has no time to sync it."""
        with suppress(OSError, ValueError):
            return json.loads(read_if_present(f"{self._folder}/{name}") or b"null")
        return None

    def _make_folder(self) -> None:
        if not os.path.isdir(self._folder):
            locations.private_folder("sessions")
            os.makedirs(self._folder, mode=0o700, exist_ok=True)

    def _write(self, name: str, value: object) -> None:
        self._make_folder()
        temporary = f"{self._folder}/{temporary_name()}"
        Path(temporary).write_text(json.dumps(value))
        os.replace(temporary, f"{self._folder}/{name}")

    def _names(self, prefix: str) -> list[str]:
        names = os.listdir(self._folder) if os.path.isdir(self._folder) else []
        return sorted(name for name in names if name.startswith(prefix))

    def turn(self) -> CurrentTurn | None:
        found = self._read("turn")
        return CurrentTurn(found["id"], found["started"], Root.from_json(found["root"])) if found else None

    def start_turn(self, turn_id: str, root: Root) -> CurrentTurn:
        turn = CurrentTurn(turn_id, time.time_ns(), root)
        self._write("turn", {"id": turn_id, "started": turn.started, "root": root.to_json()})
        self.add_root(root, turn, stands_in_it=True)
        with os.scandir(self._folder) as files:
            for file in (file for file in files if file.name.startswith("call-")):
                with suppress(FileNotFoundError):
                    if time.time() - file.stat().st_mtime > _LONGEST_CALL:
                        os.unlink(file)
        return turn

    def add_root(self, root: Root, turn: CurrentTurn | None, *, stands_in_it: bool) -> None:
        name, known = f"root-{_digest(root.to_json())}", self._record_of(root)
        has_stood = stands_in_it or bool(known and known["stood"])
        value = {"root": root.to_json(), "turn": turn.started if turn else None, "stood": has_stood}
        if known != value:
            self._write(name, value)

    def has_only_reached_into(self, root: Root) -> bool:
        """Return whether the agent has touched this root only from a working folder outside it."""
        known = self._record_of(root)
        return bool(known and not known["stood"])

    def _record_of(self, root: Root) -> Any:
        """Return the record of this root. If the data folder has moved since, the record has another file name."""
        if record := self._read(f"root-{_digest(root.to_json())}"):
            return record
        records = filter(None, map(self._read, self._names("root-")))
        return next((record for record in records if Root.from_json(record["root"]) == root), None)

    def roots(self, of_turn: CurrentTurn | None = None) -> list[Root]:
        found = filter(None, map(self._read, self._names("root-")))
        return [
            Root.from_json(record["root"]) for record in found if of_turn is None or record["turn"] == of_turn.started
        ]

    def pin(self, key: str, call: PinnedCall) -> None:
        self._write(f"call-{_digest(key)}", {"id": call.call_id, "roots": [root.to_json() for root in call.roots]})

    def pinned(self, key: str) -> PinnedCall | None:
        found = self._read(f"call-{_digest(key)}")
        return PinnedCall(found["id"], [*map(Root.from_json, found["roots"])]) if found else None

    def unpin(self, key: str) -> None:
        with suppress(OSError):
            os.unlink(f"{self._folder}/call-{_digest(key)}")

    def keep_warnings(self, warnings: list[str]) -> None:
        if warnings:
            with suppress(OSError):
                self._write(f"warnings-{time.time_ns()}", warnings)

    def take_warnings(self) -> list[str]:
        """Remove and return the waiting warnings, oldest first.

        Of two hooks that ask at once, only one gets a warning.
        """
        taken: list[str] = []
        for name in self._names("warnings-"):
            warnings = self._read(name) or []
            with suppress(OSError):
                os.unlink(f"{self._folder}/{name}")
                taken += warnings
        return taken

    def first_time(self, subject: str) -> bool:
        """Return True only once for each subject, even if no store is usable. Always return True if the disk fails."""
        with suppress(OSError):
            self._make_folder()
            try:
                Path(self._folder, f"said-{_digest(subject)}").touch(exist_ok=False)
            except FileExistsError:
                return False
        return True


def forget_idle_sessions(seconds: float) -> None:
    with suppress(OSError), os.scandir(locations.data_home() / "sessions") as folders:
        for folder in folders:
            if time.time() - folder.stat().st_mtime > seconds:
                shutil.rmtree(folder)

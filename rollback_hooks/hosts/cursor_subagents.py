"""Find the chat that a Cursor subagent works for.

A subagent has a conversation id of its own, gets no prompt, and does not name its parent. So a conversation that was
never prompted belongs to the chat that has last started a task in the same project, if that chat's turn goes on.
"""

import os
from contextlib import suppress
from pathlib import Path

from rollback_hooks.base.model.events import EventKind
from rollback_hooks.base.system import locations
from rollback_hooks.base.system.files import read_if_present, write_atomically


def chat_of(conversation: str, project: str, kind: EventKind, *, starts_a_task: bool) -> str:
    """Return the id of the conversation's chat, which is its own unless it is a subagent's."""
    own_note, task_note = _note(f"conversation/{conversation}"), _note(f"task/{project}")
    chat = conversation
    # Without these notes a subagent is a session of its own, which must not cost it its checkpoints.
    with suppress(OSError):
        noted = _read(own_note)
        if kind != "turn_started":
            chat = noted or _read(task_note) or conversation
        if chat != noted and (kind == "turn_started" or chat != conversation):
            _write(own_note, chat)
        if starts_a_task:
            _write(task_note, chat)
        elif kind in ("turn_started", "turn_ended", "session_ended") and _read(task_note) == conversation:
            task_note.unlink()
    return chat


def _note(subject: str) -> Path:
    """Return a path among the sessions' folders, so that it is forgotten when they are."""
    return locations.data_home() / "sessions" / f"cursor-{locations.name_for(Path(subject))}" / "chat"


def _read(note: Path) -> str:
    return os.fsdecode(read_if_present(note) or b"")


def _write(note: Path, chat: str) -> None:
    locations.private_folder("sessions")
    note.parent.mkdir(mode=0o700, exist_ok=True)
    write_atomically(note, os.fsencode(chat), 0o600)

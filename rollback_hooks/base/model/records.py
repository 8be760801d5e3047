"""The public records of history. The store has rows of its own, so that its format can change while these stay."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

Source = Literal["manual", "hook", "watch", "safety"]
Phase = Literal["before", "during", "after"]
CallStatus = Literal["open", "background", "done", "failed", "interrupted", "abandoned", "denied"]


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """A saved state of the workspace. The counts and `paths` compare it with the state before it."""

    id: str
    created_at: datetime
    label: str | None
    source: Source
    phase: Phase | None
    tool_name: str | None
    agent: str | None
    session_id: str | None
    turn_id: str | None
    call_id: str | None
    command: str | None
    branch: str | None
    head: str | None
    added: int
    modified: int
    deleted: int
    paths: list[str]
    pinned: bool
    pin_name: str | None
    good: bool
    state_hash: str
    _is_first: bool = field(default=False, repr=False)
    """Whether no earlier state is stored. Only the text for people needs this."""

    @property
    def changed(self) -> int:
        return self.added + self.modified + self.deleted


@dataclass(frozen=True, slots=True)
class Call:
    """One tool call. `paths` are the files that an edit tool named; a shell call names none."""

    call_id: str
    agent: str
    session_id: str
    turn_id: str | None
    subagent: str | None
    tool_name: str
    command: str | None
    status: CallStatus
    paths: list[str]
    started_at: datetime


@dataclass(frozen=True, slots=True)
class Operation:
    """Something that was done to the store or the workspace."""

    id: str
    type: str
    created_at: datetime
    checkpoint_id: str | None
    details: dict[str, Any]

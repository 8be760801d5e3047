"""What an agent does, in words that every host shares, and what a handler may answer."""

import hashlib
import json
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict

from rollback_hooks.base.strings import storable

EventKind = Literal[
    "session_started",
    "turn_started",
    "before_tool",
    "permission_requested",
    "after_tool",
    "tool_failed",
    "turn_ended",
    "session_ended",
]
"""The kind of an event, which is also the name of the hook that receives it."""


def _validate_path(text: str) -> str:
    if "\0" in text:
        raise ValueError("a path cannot hold a NUL")
    text.encode(errors="surrogateescape")
    return text


_Name = Annotated[str, AfterValidator(lambda text: storable(text[:256]))]
_Path = Annotated[str, AfterValidator(_validate_path)]


class Event(BaseModel):
    """One step of an agent. docs/plugins.md says which fields each kind has."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    kind: EventKind
    agent: _Name
    cwd: _Path
    launched_in: _Path | None = None
    session_id: _Name = "default"
    turn_id: _Name | None = None
    subagent: _Name | None = None
    prompt: str | None = None
    reason: str | None = None
    """Why a session started ("compact", ...), or why a turn ended early: "interrupted", "refused", "process died"."""
    call_id: _Name | None = None
    tool_name: _Name | None = None
    tool_input: dict[str, Any] = {}
    command: str | None = None
    """The command that a shell tool runs."""
    workdir: _Path | None = None
    """The folder in which the command runs, if the tool names one: absolute, or relative to `cwd`."""
    paths: tuple[_Path, ...] = ()
    """The files that an edit tool names: absolute, or relative to `cwd`."""
    content: str | None = None
    """The text that an edit tool writes."""
    replaces: str | None = None
    """The text that `content` takes the place of, if the edit is not of the whole file."""
    background_task: _Name | None = None
    """The host's name for a command that goes on after its call has ended."""
    ran_for: float | None = None
    """The seconds for which a finished tool ran, without its wait for permission, if the host reports them."""
    running_tasks: tuple[str, ...] | None = None
    """The background tasks that still run, if the host reports them."""
    expires: float | None = None
    """The `time.time()` after which the agent no longer waits for the handlers."""
    carries_context: bool = True
    """Whether context in the reply reaches the model. If not, it is kept for the session's next reply that does."""
    chosen_by_model: bool = True
    """Whether the model chose the call. A person or the host can make one too, as when the host runs a linter."""
    can_ask: bool = False
    """Whether the host will show the reply's `ask` to a person."""
    can_warn: bool = True
    """Whether the host can show a person a warning. If not, it is kept for a reply that reaches the model."""

    @property
    def fingerprint(self) -> str:
        """Return a hash that is the same for calls that do the same thing."""
        command = self.command and " ".join(self.command.split())
        action = (
            [command] if command else [self.paths, self.content] if self.paths else [self.tool_name, self.tool_input]
        )
        return hashlib.sha256(json.dumps(action, sort_keys=True, default=str).encode()).hexdigest()[:32]


@dataclass(frozen=True, slots=True)
class Decision:
    """What a handler may return."""

    context: str | None = None
    """Text for the agent to read."""
    deny: str | None = None
    """The reason to stop a tool call, to hold the end of a turn, or to veto a rollback."""
    warning: str | None = None
    """Text for the person to read."""
    ask: str | None = None
    """The reason to ask the person before a tool call runs. A host that cannot ask denies the call once."""


@dataclass(slots=True)
class Outcome:
    """The decisions of all handlers together, which a host encodes as its reply."""

    context: list[str] = field(default_factory=list)
    denials: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """What went wrong in the built-in handlers."""
    questions: list[str] = field(default_factory=list)
    """Why the person has to allow this call. A host gets these only for an event with `can_ask`."""

    def add(self, decision: Decision) -> None:
        self.context += filter(None, [decision.context])
        self.denials += filter(None, [decision.deny])
        self.warnings += filter(None, [decision.warning])
        self.questions += filter(None, [decision.ask])

    def include(self, other: "Outcome") -> None:
        for name in (outcome_field.name for outcome_field in fields(self)):
            setattr(self, name, list(dict.fromkeys(getattr(self, name) + getattr(other, name))))

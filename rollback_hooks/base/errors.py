"""The failures that a user can mend. Each message is one line, and says what to do."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Conflict:
    """A path that cannot be taken back without losing a later edit."""

    path: str
    reason: str
    detail: str = ""


class RollbackError(Exception):
    """The base of all our errors. `code` is stable; the message is for people."""

    code = "failed"
    exit_code = 1


class UsageError(RollbackError):
    """An argument is invalid."""

    code = "usage"
    exit_code = 2


class NotFoundError(RollbackError):
    """No checkpoint, operation, call or entry has that name."""

    code = "not-found"


class AmbiguousIdError(RollbackError):
    """A prefix fits more than one id."""

    code = "ambiguous-id"


class ConfigError(RollbackError):
    """A settings file, ours or a host's, cannot be used."""

    code = "bad-config"


class PayloadError(RollbackError):
    """A hook was sent something that is not its host's event."""

    code = "bad-payload"


class StoreError(RollbackError):
    """The store cannot be opened, read or written."""

    code = "store"


class GitError(RollbackError):
    """Git is missing, or one of its commands failed."""

    code = "git"


class PreflightError(RollbackError):
    """Stored data failed its check: missing-object, hash-mismatch, unsafe-path or invalid-symlink."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(f"{code}: {detail}")
        self.code = code
        self.detail = detail


class RefusedError(RollbackError):
    """The operation is possible, but we refuse to do it."""

    code = "refused"
    exit_code = 4


class WorkspaceError(RefusedError):
    """This folder must not be a workspace."""

    code = "bad-workspace"


class ConflictError(RefusedError):
    """Later edits stand in the way. Nothing was changed."""

    code = "conflict"

    def __init__(self, message: str, conflicts: Sequence[Conflict]) -> None:
        super().__init__(message)
        self.conflicts = list(conflicts)


def describe(error: BaseException) -> str:
    """Return a one-line description of any exception."""
    if isinstance(error, RollbackError):
        text = str(error)
    elif isinstance(error, OSError) and error.strerror:
        text = f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    else:
        text = f"{type(error).__name__}: {error}"
    return " ".join(text.splitlines())

"""What the library's calls return."""

from dataclasses import dataclass
from typing import Literal

from rollback_hooks.base.model.records import Checkpoint
from rollback_hooks.workspace.scan.notes import Skipped


@dataclass(frozen=True, slots=True)
class FileInfo:
    """A file, a link or an empty folder. `mode` holds the permission bits."""

    type: Literal["file", "symlink", "directory"]
    sha256: str | None
    size: int
    mode: int
    target: str | None


Manifest = dict[str, FileInfo]


@dataclass(frozen=True, slots=True)
class CheckpointDetail:
    checkpoint: Checkpoint
    files: Manifest
    skipped: list[Skipped]
    """All that it passed over, by policy or by necessity."""

"""Content that a first checkpoint has borrowed from git, and that is read from our links to git's object files.

Until it has been copied, a tree names such content by a placeholder in place of its SHA-256.
"""

import hashlib
import subprocess
from pathlib import Path

from rollback_hooks.base.errors import GitError, PreflightError
from rollback_hooks.base.system import git, locations

_MARK = b"\0git-blob\0\0\0"


def placeholder_for(blob_id: bytes) -> bytes:
    """Return the 32 bytes that stand for a blob, given its 20-byte id."""
    return _MARK + blob_id


def is_placeholder(digest: bytes) -> bool:
    return digest.startswith(_MARK)


def is_content_of(placeholder: bytes, content: bytes) -> bool:
    blob = b"blob %d\0%b" % (len(content), content)
    return placeholder_for(hashlib.sha1(blob, usedforsecurity=False).digest()) == placeholder


class GitBlobs:
    def __init__(self, objects_folder: Path) -> None:
        self._objects_folder = objects_folder
        self._reader: subprocess.Popen[bytes] | None = None

    def read(self, placeholder: bytes) -> bytes:
        """Return the blob's content, or raise PreflightError if it is missing or damaged."""
        blob_id = placeholder.removeprefix(_MARK).hex()
        try:
            content = self._ask_for(blob_id)
        except (OSError, GitError, ValueError, IndexError):
            self.close()
            raise PreflightError("missing-object", f"the store has no git blob {blob_id[:12]}") from None
        if not is_content_of(placeholder, content):
            raise PreflightError("hash-mismatch", f"the git blob {blob_id[:12]} is damaged")
        return content

    def _ask_for(self, blob_id: str) -> bytes:
        if self._reader is None:
            # The project's own .git may be what the agent has just removed.
            (folder := locations.private_folder("empty.git")).joinpath("refs").mkdir(exist_ok=True)
            if not (folder / "HEAD").exists():
                (folder / "HEAD").write_text("ref: refs/heads/main\n")
            objects = str(self._objects_folder)
            self._reader = git.start(folder, "--git-dir=.", "cat-file", "--batch", GIT_OBJECT_DIRECTORY=objects)
        assert self._reader.stdin is not None and self._reader.stdout is not None
        self._reader.stdin.write(f"{blob_id}\n".encode())
        self._reader.stdin.flush()
        size = int(self._reader.stdout.readline().split()[2])
        return self._reader.stdout.read(size + 1)[:-1]

    def close(self) -> None:
        if reader := self._reader:
            self._reader = None
            reader.kill()
            reader.communicate()

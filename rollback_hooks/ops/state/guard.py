"""The pre-commit guard of ops-state: only records may be committed, never payloads or secrets."""

import os
import re
from pathlib import Path

from rollback_hooks.base import secrets
from rollback_hooks.base.errors import RefusedError
from rollback_hooks.base.strings import summarize_names
from rollback_hooks.base.system import git
from rollback_hooks.ops.state.repository import MARKER, refuse_a_remote

_ALLOWED = re.compile(
    rf"{re.escape(MARKER)}|\.gitignore|(.*/)?README(\.\w+)?|(manifests|indexes|restores)/.+", re.DOTALL
)
_PAYLOAD = re.compile(r"\.(tar|tgz|gz|bz2|xz|zst|zip|7z|db|sqlite3?|log|jsonl)(-wal|-shm|-journal)?$", re.IGNORECASE)


def check(folder: Path) -> None:
    refuse_a_remote(folder)
    # `git commit --all` and `--only` stage into an index of their own.
    index = {name: os.environ[name] for name in ["GIT_INDEX_FILE"] if name in os.environ}
    diff = ("diff", "--cached", "--no-renames", "--diff-filter=d", "--no-color", "--no-ext-diff", "--no-textconv")
    objections = []
    for path in git.run(folder, *diff, "--name-only", "-z", given=b"", **index).split("\0")[:-1]:
        if not _ALLOWED.fullmatch(path):
            objections.append(f"{path} (not a manifest, index or restore note)")
        elif _PAYLOAD.search(path) or secrets.is_named_like_a_secret(path):
            objections.append(f"{path} (an archive, database, log or key)")
        else:
            patch = git.run(folder, *diff, "--text", "--unified=0", "--", f":(literal){path}", given=b"", **index)
            added = "\n".join(line[1:] for line in patch.split("\n") if line.startswith("+"))
            objections += [f"{path} (adds a private key or token)"] * secrets.holds_a_secret(os.fsencode(added))
    if objections:
        raise RefusedError(
            f"ops-state does not take {summarize_names(objections, 10)}. Unstage that, then commit again."
        )

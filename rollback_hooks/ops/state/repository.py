"""The ops-state folder: a git repository that never leaves this machine."""

import os
import shlex
import sys
from pathlib import Path

from rollback_hooks.base.errors import NotFoundError, RefusedError
from rollback_hooks.base.system import git, gitdir
from rollback_hooks.base.system.files import append_line, read_if_present, write_atomically
from rollback_hooks.base.system.locations import real
from rollback_hooks.base.system.ownership import hand_over_at_exit
from rollback_hooks.ops.state import manifest
from rollback_hooks.ops.state.manifest import Manifest
from rollback_hooks.workspace.store.ids import only_match

MARKER = ".clawback-ops-state"
INDEX = "indexes/checkpoints.tsv"
_GUARD_MARK = b"rollback_hooks state guard"
_STARTING_FILES = {
    MARKER: "This folder holds local operational state. Never give it a remote.\n",
    "README.md": "# ops-state\n\nState from outside the workspace. Git holds the manifests, the index and the restore "
    "notes.\nThe payloads in `snapshots/` hold credentials, and are never committed.\n",
    INDEX: "checkpoint_id\tcreated_at\tname\tmode\titem_count\tsnapshot\n",
}


def locate(given: Path | None, workspace: Path) -> Path:
    beside = workspace.with_name("ops-state") if workspace.name == "workspace" else None
    chosen = given or os.environ.get("CLAWBACK_OPS_STATE_DIR") or beside or Path.home() / ".openclaw/ops-state"
    folder = real(os.path.expanduser(chosen))
    # The home folder is no workspace, and neither is ops-state itself, though a command may be run in either.
    is_workspace = not real(Path.home()).is_relative_to(workspace) and not (workspace / MARKER).exists()
    if is_workspace and folder.is_relative_to(workspace):
        raise RefusedError(f"{folder} is inside the workspace, which may be pushed. Name another with --ops-state.")
    return folder


def initialize(folder: Path) -> None:
    """Set up the ops-state repository. This is safe to run again, also on a folder that ClawBack made."""
    names = set(os.listdir(folder)) if folder.exists() else set()
    if MARKER not in names and names - {".git", ".gitignore", "README.md"}:
        raise RefusedError(f"{folder} holds other files. Name a new or empty folder with --ops-state.")
    hand_over_at_exit(folder)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    commands = git.repository(folder)
    commands.init(quiet=True)
    refuse_a_remote(folder)
    # An agent has nobody to unlock a signing key, and nobody else will see these commits.
    commands.config("commit.gpgsign", "false")
    folder.chmod(0o700)
    (folder / "snapshots").mkdir(mode=0o700, exist_ok=True)
    missing = [name for name in _STARTING_FILES if not (folder / name).exists()]
    for name in missing:
        write_atomically(folder / name, _STARTING_FILES[name].encode())
    if b"/snapshots/" not in (read_if_present(folder / ".gitignore") or b"").splitlines():
        append_line(folder / ".gitignore", "/snapshots/")
    _install_guard(folder)
    git.commit_only(folder, "ops-state: initialize", ".gitignore", *_STARTING_FILES)


def _install_guard(folder: Path) -> None:
    hooks = Path(gitdir.common(gitdir.find(folder) or ""), "hooks")
    in_force = real(folder / git.repository(folder).rev_parse("--git-path", "hooks"))
    hook, chained = hooks / "pre-commit", hooks / "pre-commit.chained"
    if os.path.lexists(hook) and _GUARD_MARK not in (read_if_present(hook) or b""):
        if os.path.lexists(chained):
            raise RefusedError(f"Both {hook} and {chained} exist. Merge them into the second, then try again.")
        hook.rename(chained)
    if in_force != real(hooks):
        # That folder serves the user's other repositories too, so its hook is called, not replaced.
        git.repository(folder).config("core.hooksPath", ".git/hooks")
        if not os.path.lexists(chained):
            hooks.mkdir(exist_ok=True)
            chained.symlink_to(in_force / "pre-commit")
    script = (
        f"#!/bin/sh\n{shlex.quote(sys.executable)} -EPm {_GUARD_MARK.decode()} || exit 1\n"
        'if [ -x "$0.chained" ]; then exec "$0.chained" "$@"; fi\n'
    )
    write_atomically(hook, os.fsencode(script), 0o700)


def require(folder: Path) -> None:
    if not (folder / MARKER).exists() or not gitdir.find(folder):
        raise NotFoundError(f"{folder} is not an ops-state repository. `rollback-hooks state init` makes it.")


def refuse_a_remote(folder: Path) -> None:
    if remotes := git.repository(folder).remote().split():
        raise RefusedError(f"ops-state must stay on this machine. Run `git remote remove {remotes[0]}` in {folder}.")


def ids(folder: Path) -> list[str]:
    """Return the ids of the state checkpoints, newest first."""
    require(folder)
    return sorted((path.stem for path in folder.glob("manifests/*.manifest")), reverse=True)


def load(folder: Path, name: str) -> Manifest:
    """Return the manifest that `name` selects: an id or its start, "latest", or the newest use of a label."""
    known = ids(folder)
    matching = [known_id for known_id in known if known_id.startswith(name)]
    found = next(iter(known), None) if name == "latest" else only_match(name, matching)
    found = found or next((known_id for known_id in known if _read(folder, known_id).name == name), None)
    if not found or not name:
        raise NotFoundError(f"No state checkpoint is named {name!r}. `rollback-hooks state list` shows them all.")
    return _read(folder, found)


def _read(folder: Path, name: str) -> Manifest:
    return manifest.parse(name, (folder / f"manifests/{name}.manifest").read_text("utf-8-sig", "surrogateescape"))

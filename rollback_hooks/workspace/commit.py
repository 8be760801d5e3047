"""Commit a workspace to the user's git, for `--commit`."""

import os
import time
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from rollback_hooks.base import secrets
from rollback_hooks.base.errors import GitError
from rollback_hooks.base.strings import summarize_names
from rollback_hooks.base.system import git, gitdir
from rollback_hooks.base.system.own_descriptors import read_start
from rollback_hooks.workspace.scan.notes import Skipped
from rollback_hooks.workspace.workspace import Workspace

_SEARCHED_BYTES = 1 << 20


def can_commit(workspace: Workspace) -> bool:
    """Warns if it cannot."""
    found = gitdir.find(workspace.root) is not None
    if not found:
        workspace.warnings.append("This is not a git repository, so nothing was committed.")
    return found


def timestamp() -> str:
    return time.strftime("%Y-%m-%d-%H%M")


def commit_everything(
    workspace: Workspace,
    message: str,
    wanted: Container[str] | None = None,
    *,
    even_if_empty: bool = False,
) -> tuple[str | None, list[Skipped]]:
    """Returns HEAD's short hash. Of the untracked files, only those `wanted` are added; by default, all."""
    root, repository = workspace.root, git.repository(workspace.root)
    if _is_half_done(root):
        raise GitError("a merge, rebase or cherry-pick is under way. Finish or abort it, then commit.")
    untracked = git.names(root, "ls-files", "--others", "--exclude-standard")
    new = [path for path in untracked if wanted is None or path in wanted]
    staged = git.names(root, "diff", "--cached", "--name-only", "--diff-filter=A")
    private = {path for host in workspace.plugins.hosts().values() for path in host._config_files_in(root)}
    left_out = {path: skipped for path in new + staged if (skipped := _objection(root, path, private))}
    _keep_what_is_only_staged(workspace)
    # A sparse checkout may hold files outside its patterns, which `git add` refuses without the flag.
    repository.add(update=True, sparse=repository.config("core.sparseCheckout", type="bool", default="false") == "true")
    removed = git.listing(path for path in staged if path in left_out)
    git.run(root, "update-index", "--force-remove", "-z", "--stdin", given=removed)
    git.run(root, "update-index", "--add", "--remove", "-z", "--stdin", given=git.listing(set(new) - set(left_out)))
    if even_if_empty or not git.succeeds(root, "diff", "--cached", "--quiet"):
        git.commit(root, workspace.masker().mask(message), "--allow-empty")
    short = repository.rev_parse("HEAD", short=True) if gitdir.head(root).commit else None
    return short, [left_out[path] for path in sorted(left_out)]


def _is_half_done(root: Path) -> bool:
    is_rebasing = any(os.path.exists(f"{gitdir.find(root)}/{name}") for name in ("rebase-merge", "rebase-apply"))
    is_marked = any(git.find_commit(root, name) for name in ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"))
    return is_rebasing or is_marked or bool(git.repository(root).ls_files(unmerged=True))


def _keep_what_is_only_staged(workspace: Workspace) -> None:
    """A version that is staged, but neither committed nor on disk, would be overwritten by `git add`."""
    root, listing = workspace.root, ("diff", "--name-only", "--no-renames", "--ignore-submodules")
    staged = git.names(root, *listing, "--cached", "--diff-filter=d")
    if only_staged := sorted(set(staged).intersection(git.names(root, *listing))):
        commit = git.commit_index(root, "What was staged before rollback-hooks committed")
        ref = f"{git.RESCUE_REFS}/staged-{commit[:7]}"
        git.run(root, *git.without_hooks(root), "update-ref", ref, commit)
        workspace.warnings.append(f"Another version of {summarize_names(only_staged)} was staged. It is kept in {ref}.")


def _objection(root: Path, path: str, private: Container[str]) -> Skipped | None:
    if path.endswith("/"):
        return Skipped(path, "repository", "a repository of its own")
    secret = path in private or secrets.is_named_like_a_secret(path)
    if not secret and not os.path.islink(root / path):
        with suppress(OSError):
            secret = secrets.holds_a_secret(read_start(root / path, _SEARCHED_BYTES))
    return Skipped(path, "secret", "looks like a secret; ignore it, or commit it yourself") if secret else None

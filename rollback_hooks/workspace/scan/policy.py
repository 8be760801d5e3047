"""What is captured: everything, less what can be rebuilt. docs/settings.md gives the rules in prose."""

import hashlib
import os
from collections.abc import Container
from dataclasses import dataclass, replace
from pathlib import Path

from rollback_hooks.base.model.skip_reasons import OmissionReason
from rollback_hooks.base.system import gitdir
from rollback_hooks.base.system.locations import STORE_MARKER
from rollback_hooks.base.system.paths import join
from rollback_hooks.workspace.scan.gitignore import Patterns, Rules, add_rules, ignores
from rollback_hooks.workspace.scan.rebuildable import (
    BUILD_FOLDERS,
    CACHE_TAG,
    ENVIRONMENT_PARTS,
    REBUILT_FOLDERS,
    environment_in,
    is_tagged_cache,
)
from rollback_hooks.workspace.scan.repositories import Repositories, read_rules

_PARTS_OF_A_REPOSITORY = {"HEAD": ("HEAD", "objects", "refs"), "db/fs-type": ("db", "format", "locks")}
"""For a bare git repository and for one that `svnadmin` made: a file that it always has, and the names at its top."""
_REPOSITORY_FOLDERS = (".jj", ".hg", ".svn", ".sl", ".bzr", ".pijul", "_darcs")
TELLING_NAMES = frozenset({".git", ".gitignore", CACHE_TAG, *ENVIRONMENT_PARTS, STORE_MARKER}).union(
    *_PARTS_OF_A_REPOSITORY.values()
)
"""When one of these comes, goes or changes, its whole folder may be judged differently."""

_BUILD_ENDINGS = (".o", ".pyc", ".class")
"""Files that end in .log are captured, because LevelDB and RocksDB keep their newest rows in such a file."""


@dataclass(frozen=True, slots=True)
class CaptureRules:
    include: tuple[str, ...]
    exclude: tuple[str, ...]
    max_file_size: int
    max_ignored_size: int
    max_files: int
    max_git_size: int
    own_folders: tuple[str, ...]
    """Our data, where it lies inside the workspace."""
    history_files: tuple[str, ...]
    """The prefixes of the names of the agents' own history and cache files."""
    mount_points: tuple[str, ...]
    """The empty folders that the agents' sandboxes make at the top of a workspace. They are not captured."""


@dataclass(frozen=True, slots=True)
class InheritedRules:
    """The rules that a folder's entries inherit from the folders above."""

    fingerprint: bytes = b""
    rules: Rules = ()
    top: str = ""
    ignored: bool = False
    included: bool = False
    left_out: OmissionReason | None = None
    """Why the folder is not wanted. It may still be opened, for the sake of tracked or included files."""
    ignore_case: bool = False
    repository: str | None = None
    """The bare repository, .jj, .hg or .svn that this folder is, or lies in. Nothing in there can be rebuilt."""
    installed: frozenset[str] = frozenset()
    """The paths that belong to an environment whose folder holds other files too."""
    environment_mark: str = ""
    """The mark of the environment whose top is this very folder."""


class Policy:
    def __init__(self, root: Path, rules: CaptureRules, repositories: Repositories) -> None:
        self._root = root
        self._history_files = rules.history_files
        self._own_folders = rules.own_folders
        self._include = Patterns(rules.include) if rules.include else None
        self._exclude = Patterns(rules.exclude) if rules.exclude else None
        self._repositories = repositories
        self.outermost = InheritedRules(repr(rules).encode())

    def judge_file(self, scope: InheritedRules, path: str, name: str) -> tuple[OmissionReason | None, bool]:
        """Return why a file is left out, if it is, and whether git ignores it."""
        ignored = scope.ignored or ignores(scope.rules, path, name, False)
        setting = self._setting(path, name, False)
        if setting is not None:
            return None if setting else "excluded", ignored and not setting
        if scope.included:
            return None, False
        if name.startswith(self._history_files):
            return "agent-data", ignored
        if path in scope.installed or (ignored and scope.repository is None and name.endswith(_BUILD_ENDINGS)):
            return scope.left_out or "rebuildable", ignored
        return scope.left_out, ignored

    def is_rescued(self, scope: InheritedRules, path: str, reason: OmissionReason) -> bool:
        """Return whether a file is captured despite `reason`, as git tracks it or may. The user's `exclude` wins."""
        if reason == "excluded":
            return False
        tracked = self._repositories.tracks(scope.top, path)
        return reason == "rebuildable" if tracked is None else tracked

    def approach(self, above: InheritedRules, path: str, name: str) -> InheritedRules:
        """Return a folder's scope, as far as its name tells."""
        if not path:
            return above
        ignored = above.ignored or ignores(above.rules, path, name, True)
        setting = self._setting(path, name, True)
        included = above.included if setting is None else setting
        if path in self._own_folders:
            left_out: OmissionReason | None = "store"
        elif included:
            left_out = None
        elif setting is False:
            left_out = "excluded"
        elif path in above.installed or (
            above.repository is None and (name in REBUILT_FOLDERS or (ignored and name in BUILD_FOLDERS))
        ):
            left_out = above.left_out or "rebuildable"
        else:
            left_out = "agent-data" if name.startswith(self._history_files) else above.left_out
        return InheritedRules(
            above.fingerprint,
            above.rules,
            above.top,
            ignored,
            included,
            left_out,
            above.ignore_case,
            above.repository,
            above.installed,
        )

    def must_open(self, scope: InheritedRules, path: str) -> bool:
        if scope.left_out is None:
            return True
        if scope.left_out in ("store", "worktree"):
            return False
        reached = self._include is not None and self._include.reaches_into(path)
        return reached or self.is_rescued(scope, path, scope.left_out)

    def enter(self, scope: InheritedRules, path: str, names: Container[str]) -> InheritedRules:
        """Return a folder's scope, now that its entries are known."""
        folder = f"{self._root}/{path}"
        if path and (reason := self._reason_in(folder, names)):
            return _left_out(scope, reason)
        if path and not scope.included and not scope.left_out:
            scope = self._without_marked_files(scope, path, names)
            if scope.left_out:
                return scope
        if scope.repository is None and self._is_repository_folder(scope, path, names):
            scope = replace(scope, repository=path, fingerprint=_mixed(scope.fingerprint, b"repository"))
        if not path or (".git" in names and gitdir.find(folder)):
            settings = self._repositories.enter(path)
            # A nested repository has rules of its own; if the outer one ignores it, that still holds.
            scope = replace(
                scope,
                rules=add_rules((), path, settings.excludes, ignore_case=settings.ignore_case),
                ignore_case=settings.ignore_case,
                top=path,
                fingerprint=_mixed(scope.fingerprint, b"%d%b" % (settings.ignore_case, settings.excludes)),
            )
        else:
            self._repositories.leave(path)
        if ".gitignore" in names and not os.path.islink(f"{folder}/.gitignore"):
            content = read_rules(f"{folder}/.gitignore")
            fingerprint = _mixed(scope.fingerprint, os.fsencode(path) + b"\0" + content)
            rules = add_rules(scope.rules, path, content, ignore_case=scope.ignore_case)
            scope = replace(scope, rules=rules, fingerprint=fingerprint)
        return scope

    def _is_repository_folder(self, scope: InheritedRules, path: str, names: Container[str]) -> bool:
        if path.rpartition("/")[2] in _REPOSITORY_FOLDERS:
            return True
        for file, parts in _PARTS_OF_A_REPOSITORY.items():
            if all(name in names for name in parts) and os.path.isfile(f"{self._root}/{path}/{file}"):
                # A repository that the project tracks is a test's fixture, and is made of ordinary files.
                return not path or not self._repositories.tracks(scope.top, f"{path}/{file}")
        return False

    def _without_marked_files(self, scope: InheritedRules, path: str, names: Container[str]) -> InheritedRules:
        """Return the scope with what an environment or a cache in this folder accounts for left out."""
        folder = f"{self._root}/{path}"
        if environment := environment_in(folder, names):
            scope = replace(scope, environment_mark=environment.mark)
            if "" in environment.installed:
                return _left_out(scope, "rebuildable")
            installed = scope.installed | {join(path, inner) for inner in environment.installed}
            fingerprint = _mixed(scope.fingerprint, ascii(sorted(installed)).encode())
            return replace(scope, installed=installed, fingerprint=fingerprint)
        is_a_cache = CACHE_TAG in names and is_tagged_cache(folder, is_ignored=scope.ignored)
        return _left_out(scope, "rebuildable") if is_a_cache else scope

    def _reason_in(self, folder: str, names: Container[str]) -> OmissionReason | None:
        if STORE_MARKER in names and os.path.isfile(f"{folder}/{STORE_MARKER}"):
            return "store"
        if ".git" in names and gitdir.is_linked_worktree(folder):
            return "worktree"
        return None

    def _setting(self, path: str, name: str, is_folder: bool) -> bool | None:
        """Return True if the settings include this entry, False if they exclude it, and otherwise None."""
        if self._include and self._include.verdict(path, name, is_folder):
            return True
        if self._exclude and self._exclude.verdict(path, name, is_folder):
            return False
        return None


def _left_out(scope: InheritedRules, reason: OmissionReason) -> InheritedRules:
    return replace(scope, left_out=reason, fingerprint=_mixed(scope.fingerprint, reason.encode()))


def _mixed(fingerprint: bytes, more: bytes) -> bytes:
    return hashlib.sha256(fingerprint + b"\0" + more).digest()

"""Count what lies at a loose path, and stop counting at the budget. No file's content is read here."""

import os
import re
import stat
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from rollback_hooks.base.model.skip_reasons import OmissionReason
from rollback_hooks.base.system import locations
from rollback_hooks.base.system.paths import is_within
from rollback_hooks.base.system.platforms import platform
from rollback_hooks.base.system.spelling import real_path
from rollback_hooks.workspace.scan.rebuildable import (
    REBUILT_FOLDERS,
    environment_in,
    environment_that_installed,
    is_tagged_cache,
)

_CACHES_IN_THE_HOME_FOLDER = """.cache .npm .pnpm-store .yarn/berry/cache .bun/install/cache .local/share/pnpm/store
.cargo/registry .cargo/git .rustup/toolchains go/pkg .gradle/caches .m2/repository Library/Caches
Library/Developer/Xcode/DerivedData"""
_NAMED_LIKE_A_KEY = re.compile(r"/id_(?:rsa|dsa|ecdsa|ed25519)[^/.]*$|\.(?:pem|p12|pfx|ppk|kdbx)$|/\.[^/]*token$")
_SCRATCH = ("/tmp", "/var/tmp", "/private/tmp", "/private/var/tmp", "/private/var/folders", "/dev", "/proc", "/sys")


@dataclass(frozen=True, slots=True)
class LooseRules:
    max_files: int
    max_size: int
    max_file_size: int
    is_left_alone: Callable[[Path], bool]


@dataclass(slots=True)
class Survey:
    files: int = 0
    has_a_key: bool = False
    size: int = 0
    is_over_budget: bool = False
    passed_over: dict[str, OmissionReason] = field(default_factory=dict)
    """The absolute paths that are not saved as loose files, each with a reason of skip_reasons.py."""

    def paths_with(self, reason: OmissionReason) -> list[str]:
        return [path for path, why in self.passed_over.items() if why == reason]


def is_scratch(path: str) -> bool:
    """Return whether a path lies in the system's temporary folders or devices, and not in a home folder there."""
    if is_within(path, real_path(Path.home())):
        return False
    return any(is_within(path, folder) for folder in (*_SCRATCH, real_path(tempfile.gettempdir())))


def is_in_a_cache(path: str) -> bool:
    home = real_path(Path.home())
    return any(is_within(path, f"{home}/{cache}") for cache in _CACHES_IN_THE_HOME_FOLDER.split())


def can_be_rebuilt(path: str) -> bool:
    """Return whether this file or folder is, or lies in, a cache or an installed environment."""
    folders = [Path(path), *Path(path).parents]
    is_cached = is_in_a_cache(path) or any(_is_rebuilt_folder(str(folder)) for folder in folders)
    return is_cached or environment_that_installed(Path(path)) is not None


def _is_rebuilt_folder(path: str) -> bool:
    return os.path.basename(path) in REBUILT_FOLDERS or is_tagged_cache(path)


def survey(top: str, rules: LooseRules) -> Survey:
    found, pending, installed = Survey(), [top], set[Path]()
    while pending and not found.is_over_budget:
        path = pending.pop()
        try:
            status = os.lstat(path)
            if stat.S_ISDIR(status.st_mode) and (environment := environment_in(path)):
                installed.update(Path(path, inner) for inner in environment.installed)
            if reason := _reason_to_pass_over(path, status, rules, installed):
                found.passed_over[path] = reason
                continue
            if stat.S_ISDIR(status.st_mode):
                with os.scandir(path) as entries:
                    pending += (entry.path for entry, _ in zip(entries, range(rules.max_files + 1), strict=False))
            else:
                found.size += status.st_size
                found.has_a_key |= _NAMED_LIKE_A_KEY.search(path) is not None
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            found.passed_over[path] = "unreadable"
            continue
        if path != top or not stat.S_ISDIR(status.st_mode):
            found.files += 1
        found.is_over_budget = found.files > rules.max_files or found.size > rules.max_size
    return found


def _reason_to_pass_over(
    path: str, status: os.stat_result, rules: LooseRules, installed: set[Path]
) -> OmissionReason | None:
    if ".git" in path.split("/"):
        return "git"
    if platform.is_only_in_the_cloud(status):
        return "in-cloud"
    if not stat.S_ISDIR(status.st_mode):
        if not stat.S_ISREG(status.st_mode):
            return None if stat.S_ISLNK(status.st_mode) else "special"
        if status.st_size > rules.max_file_size:
            return "too-large"
        return None if os.access(path, os.R_OK) else "unreadable"
    folder = Path(path)
    if rules.is_left_alone(folder):
        return "left-alone"
    if os.path.exists(folder / locations.STORE_MARKER):
        return "store"
    if folder in installed or is_in_a_cache(path) or _is_rebuilt_folder(path):
        return "rebuildable"
    return "root" if locations.is_or_was_a_top_level(folder) or locations.has_store(folder) else None

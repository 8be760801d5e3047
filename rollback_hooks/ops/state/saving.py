"""Take a state checkpoint."""

import hashlib
import os
import sqlite3
import tarfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

from rollback_hooks.base.errors import NotFoundError, RollbackError, UsageError
from rollback_hooks.base.masking import Masker
from rollback_hooks.base.model import config
from rollback_hooks.base.model.home_files import all_home_files
from rollback_hooks.base.model.own_files import LOG
from rollback_hooks.base.system import git, sqlite_files
from rollback_hooks.base.system.files import append_line, locked, replacing, write_atomically
from rollback_hooks.base.system.locations import LOOSE
from rollback_hooks.history.home.stamps import take_stamps
from rollback_hooks.hosts.built_in import register_hosts
from rollback_hooks.hosts.openclaw import config as openclaw_config
from rollback_hooks.ops.state import manifest, repository
from rollback_hooks.ops.state.access import with_acls
from rollback_hooks.ops.state.manifest import MANIFEST_ONLY, Manifest, ManifestItem
from rollback_hooks.workspace.log.entry import one_line

_OPENCLAW = ("state/openclaw.sqlite", "agents/*/agent/openclaw-agent.sqlite", "lcm.db", "agents/*/sessions")


def _openclaw_root() -> Path:
    return Path(os.environ.get("CLAWBACK_OPENCLAW_ROOT") or openclaw_config.state_folder()).expanduser().absolute()


def _config_files() -> list[Path]:
    """Return OpenClaw's config files with the targets of links, which `plan` adds as items of their own."""
    files = [path.absolute() for path in openclaw_config.all_files(openclaw_config.main_file(_openclaw_root()))]
    return [path for file in files if file.exists() for path in (file, *([file.resolve()] * file.is_symlink()))]


def openclaw_core() -> list[Path]:
    """Return OpenClaw's databases and config, and the files of the home folder that are saved before an opaque call."""
    own = [*(path for pattern in _OPENCLAW for path in sorted(_openclaw_root().glob(pattern))), *_config_files()]
    of_agents = (entry for host in register_hosts() for entry in host._home_files())
    listed = take_stamps(all_home_files(config.load(None).config, of_agents), [], LOOSE).saved
    # An agent's workspace has a regression log, which no restore may take back.
    wanted = (path for path in sorted(listed) if f"/{os.path.dirname(LOG)}/" not in path)
    return [*own, *(Path(path) for path in wanted if not set(path) & set("\t\r\n"))]


def plan(folder: Path, name: str, paths: Iterable[Path], *, manifest_only: bool = False) -> Manifest:
    items = []
    named = [Path(os.path.abspath(path)) for path in paths]
    # Whoever names a link means its data too.
    targets = [path.resolve() for path in named if path.is_symlink() and path.exists()]
    for number, path in enumerate(dict.fromkeys(named + targets), 1):
        if not os.path.lexists(path):
            raise NotFoundError(f"There is no {path}. Check the path.")
        if set(str(path)) & set("\t\r\n") or path.parent == path or path.is_relative_to(folder):
            raise UsageError(f"A manifest cannot hold {str(path)!r}. Name another path.")
        kind = "symlink" if path.is_symlink() else "dir" if path.is_dir() else "file"
        items.append(ManifestItem(kind, path, f"items/{number:03}"))
    if not items:
        raise NotFoundError("There is nothing to save: the profile matches no files. Name some with --path.")
    if Masker().mask(name) != name:
        raise UsageError("That name holds a token or a password, and names are committed. Choose another.")
    now = datetime.now(UTC)
    mode = MANIFEST_ONLY if manifest_only else "snapshot"
    config_files, created_at = _config_files(), f"{now:%Y-%m-%dT%H:%M:%SZ}"
    of_the_config = tuple(item.stored_as for item in items if item.path in config_files)
    return Manifest(free_id(folder, "manifests/{}.manifest"), created_at, one_line(name), mode, items, of_the_config)


def free_id(folder: Path, pattern: str) -> str:
    """Return an unused id for the present time. An id has only seconds, so a taken one gives way to the next second."""
    names = (f"{datetime.now() + timedelta(seconds=later):%Y%m%d-%H%M%S}" for later in count())
    return next(name for name in names if not any(folder.glob(pattern.format(name))))


def save(folder: Path, planned: Manifest) -> Manifest:
    repository.require(folder)
    repository.refuse_a_remote(folder)
    with locked(folder):
        saved, digest = replace(planned, id=free_id(folder, "manifests/{}.manifest")), MANIFEST_ONLY
        if saved.snapshot:
            with (
                replacing(folder / saved.snapshot, 0o600) as file,
                tarfile.open(None, "w:gz", file, compresslevel=3) as tar,
            ):
                for item in saved.items:
                    _add(tar, item.path, f"payload/{item.stored_as}", folder)
            digest = digest_of_file(folder / saved.snapshot)
        records = [f"manifests/{saved.id}.sha256", f"manifests/{saved.id}.manifest"]
        for path, text in zip(records, (f"{digest}\n", manifest.render(saved)), strict=True):
            write_atomically(folder / path, os.fsencode(text))
        row = saved.id, saved.created_at, saved.name, saved.mode, str(len(saved.items)), saved.snapshot
        append_line(folder / repository.INDEX, "\t".join(row))
        git.commit_only(folder, f"state: checkpoint {saved.id} {saved.name}", *records, repository.INDEX)
    return saved


def digest_of_file(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _add(tar: tarfile.TarFile, path: Path, name: str, ours: Path) -> None:
    if path == ours:
        return
    if path.is_dir() and not path.is_symlink():
        _add_plain(tar, path, name)
        for child in sorted(path.iterdir()):
            if not sqlite_files.is_sidecar_of_a_database(str(child)):
                with suppress(FileNotFoundError):
                    _add(tar, child, f"{name}/{child.name}", ours)
    elif not sqlite_files.is_database(path):
        _add_plain(tar, path, name)
    else:
        _add_database(tar, path, name)


def _add_plain(tar: tarfile.TarFile, path: Path, name: str) -> None:
    tar.add(path, name, recursive=False, filter=lambda member: with_acls(member, path))


def _add_database(tar: tarfile.TarFile, path: Path, name: str) -> None:
    try:
        with sqlite_files.backed_up(path) as file:
            member = with_acls(tar.gettarinfo(path, name), path)
            member.type, member.size = tarfile.REGTYPE, os.fstat(file.fileno()).st_size
            tar.addfile(member, file)
    except sqlite3.OperationalError as error:
        raise RollbackError(f"{path} cannot be read now ({error}). Try again.") from None
    except sqlite3.DatabaseError:
        # A corrupt database is the usual reason for a restore, whose first step must not fail on it.
        for ending in ("", *sqlite_files.sidecar_endings(path)):
            with suppress(FileNotFoundError):
                _add_plain(tar, Path(f"{path}{ending}"), f"{name}{ending}")

"""Write a state checkpoint over the originals. Nothing is deleted, and nothing is written outside its items."""

import os
import shutil
import tarfile
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath

from rollback_hooks.base.errors import NotFoundError, PreflightError, RefusedError
from rollback_hooks.base.strings import summarize_names
from rollback_hooks.base.system import git, sqlite_files
from rollback_hooks.base.system.access import set_access
from rollback_hooks.base.system.files import locked, replacing, sync_path, temporary_name, write_atomically
from rollback_hooks.base.system.open_files import refuse_if_in_use
from rollback_hooks.base.system.ownership import hand_over, make_folders
from rollback_hooks.ops.state import repository, saving
from rollback_hooks.ops.state.access import access_of
from rollback_hooks.ops.state.manifest import Manifest, as_lines, only
from rollback_hooks.workspace.scan.notes import Skipped
from rollback_hooks.workspace.write.apply import NARROWED


@dataclass(frozen=True, slots=True)
class Restored:
    id: str
    dry_run: bool
    paths: list[Path]
    safety_checkpoint: str | None = None
    skipped: list[Skipped] = field(default_factory=list)
    """The paths that are back without some of the access that they had."""


def restore(folder: Path, name: str, items: list[str], *, dry_run: bool) -> Restored:
    """Restore the named items of a state checkpoint, or all of them if `items` is empty."""
    wanted = repository.load(folder, name)
    wanted = only(wanted, items) if items else wanted
    digest, paths = _verify(folder, wanted), [item.path for item in wanted.items]
    with tarfile.open(folder / wanted.snapshot) as tar:
        targets = _targets(tar, wanted)
        if dry_run:
            return Restored(wanted.id, True, paths)
        repository.refuse_a_remote(folder)
        _refuse_what_is_in_use(wanted)
        present = [path for path in paths if os.path.lexists(path)]
        safety = saving.save(folder, saving.plan(folder, f"before restoring {wanted.id}", present)) if present else None
        shortfalls = {path: _write(tar, member, path, targets) for path, member in targets.items()}
        for path, member in reversed(targets.items()):
            if member.isdir():
                shortfalls[path] = _finish_folder(member, path)
    _note(folder, wanted, digest)
    skipped = [Skipped(str(path), NARROWED, shortfall) for path, shortfall in shortfalls.items() if shortfall]
    return Restored(wanted.id, False, paths, safety.id if safety else None, skipped)


def _refuse_what_is_in_use(wanted: Manifest) -> None:
    for item in wanted.items:
        try:
            refuse_if_in_use(item.path)
        except RefusedError as error:
            if not wanted.config_items or item.stored_as in wanted.config_items:
                raise
            raise RefusedError(f"{error} `--only config` restores the config alone, and needs no stop.") from None


def _verify(folder: Path, wanted: Manifest) -> str:
    if not wanted.snapshot:
        raise NotFoundError(f"{wanted.id} is only a manifest, with no payload to restore. Choose another.")
    if not (folder / wanted.snapshot).exists():
        raise PreflightError("missing-object", f"{folder / wanted.snapshot} is gone. Nothing was changed.")
    digest = saving.digest_of_file(folder / wanted.snapshot)
    if (folder / f"manifests/{wanted.id}.sha256").read_bytes().split()[:1] != [digest.encode()]:
        raise PreflightError("hash-mismatch", f"{folder / wanted.snapshot} is damaged. Nothing was changed.")
    return digest


def _targets(tar: tarfile.TarFile, wanted: Manifest) -> dict[Path, tarfile.TarInfo]:
    """Return the members by their target paths, in the archive's order, which has a folder before its content."""
    items = {("payload", *item.stored_as.split("/")): item for item in wanted.items}
    targets: dict[Path, tarfile.TarInfo] = {}
    for member in tar:
        parts = PurePosixPath(member.name).parts
        item = items.get(parts[:3])
        if ".." in parts or member.name.startswith("/"):
            raise _unsafe(member.name, "would leave its item")
        if item is None or member.isdev():
            continue
        path = item.path.joinpath(*parts[3:])
        # So each folder on the way has been checked as well, in the archive and on the disk.
        if parts[3:] and not (item.kind == "dir" and path.parent in targets and targets[path.parent].isdir()):
            raise _unsafe(member.name, "does not lie in a folder of its item")
        if path in targets and targets[path].isdir() != member.isdir():
            raise _unsafe(member.name, "is both a folder and not")
        if os.path.lexists(path) and member.isdir() != (path.is_dir() and not path.is_symlink()):
            raise RefusedError(f"{path} is no longer a {'folder' if member.isdir() else 'file'}. Move it aside first.")
        targets[path] = member
    if missing := [str(item.path) for item in wanted.items if item.path not in targets]:
        raise PreflightError("missing-object", f"the archive lacks {summarize_names(missing)}. Nothing was changed.")
    return targets


def _unsafe(name: str, why: str) -> PreflightError:
    return PreflightError("unsafe-path", f"the archive's {name!r} {why}. Nothing was changed.")


def _write(
    tar: tarfile.TarFile, member: tarfile.TarInfo, path: Path, targets: dict[Path, tarfile.TarInfo]
) -> str | None:
    """Write one member, and return what a file's access falls short of."""
    shortfall = None
    make_folders(path.parent)
    if member.isdir():
        path.mkdir(mode=0o700, exist_ok=True)
        path.chmod(path.stat().st_mode | 0o700)
    elif member.issym():
        (link := path.with_name(temporary_name())).symlink_to(member.linkname)
        hand_over(link)
        link.replace(path)
        sync_path(path.parent)
    elif source := tar.extractfile(member):
        start, was_database = source.read(len(sqlite_files.HEADER)), sqlite_files.is_database(path)
        with replacing(path, 0o600) as file:
            file.write(start)
            shutil.copyfileobj(source, file)
            shortfall = set_access(file.fileno(), access_of(member, path), member.mode & 0o777)
            # SQLite would play a later WAL into the restored file.
            for sidecar in (
                Path(f"{path}{end}") for end in sqlite_files.sidecar_endings(path) if start == sqlite_files.HEADER
            ):
                if sidecar not in targets:
                    with suppress(FileNotFoundError):
                        _remove_sidecar(sidecar, is_saved=was_database)
    return shortfall


def _finish_folder(member: tarfile.TarInfo, path: Path) -> str | None:
    """Give a folder its access and sync it, and return what that access falls short of."""
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        shortfall = set_access(descriptor, access_of(member, path), member.mode)
    finally:
        os.close(descriptor)
    sync_path(path)
    sync_path(path.parent)
    return shortfall


def _remove_sidecar(sidecar: Path, *, is_saved: bool) -> None:
    """Delete a sidecar if it is saved, or else rename it.

    The safety checkpoint has a WAL's rows only as part of its database.
    """
    if is_saved:
        sidecar.unlink()
    else:
        sidecar.rename(sqlite_files.stale_name(str(sidecar)))


def _note(folder: Path, restored: Manifest, digest: str) -> None:
    with locked(folder):
        name = saving.free_id(folder, "restores/{}-*.txt")
        note = as_lines(
            restore_id=name,
            checkpoint_id=restored.id,
            restored_at=f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
            mode="overlay",
            item_count=len(restored.items),
            verified_sha256=digest,
        )
        write_atomically(folder / (path := f"restores/{name}-{restored.id}.txt"), note.encode())
        git.commit_only(folder, f"state: restore {restored.id}", path)

"""What kind of filesystem a folder lies on."""

import re
from pathlib import Path

from rollback_hooks.base.system.platforms import platform

_LOCAL = frozenset(
    {"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs", "overlay", "apfs", "hfs"}
)
_NETWORK = re.compile(r"nfs4?|cifs|smb3|smbfs|afpfs|webdav|9p|afs|ceph|lustre|vboxsf|fuse\.(sshfs|glusterfs|rclone)")


def _kind_at(folder: Path, kinds: dict[Path, str]) -> str:
    return next((kinds[path] for path in (folder, *folder.parents) if path in kinds), "unknown")


def network_filesystem_of(folder: Path) -> str | None:
    kind = _kind_at(folder, platform.mounted_filesystems())
    return kind if _NETWORK.fullmatch(kind) else None


def foreign_filesystem_in(root: Path) -> str | None:
    """Return the kind of a filesystem at or below `root` that is no local disk, or None if all are.

    The kernel does not learn of another machine's writes to such a filesystem, nor of Windows's under WSL.
    """
    kinds = platform.mounted_filesystems()
    found = (_kind_at(root, kinds), *(kind for mount_point, kind in kinds.items() if mount_point.is_relative_to(root)))
    return next((kind for kind in found if kind not in _LOCAL), None)


def is_on_local_disks(root: Path) -> bool:
    return foreign_filesystem_in(root) is None

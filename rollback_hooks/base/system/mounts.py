"""What kind of filesystem a folder lies on."""

import os
import re
from pathlib import Path

from rollback_hooks.base.system.files import read_if_present

_LOCAL = frozenset({"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs", "overlay"})
_NETWORK = re.compile(r"nfs4?|cifs|smb3|smbfs|afpfs|webdav|9p|afs|ceph|lustre|vboxsf|fuse\.(sshfs|glusterfs|rclone)")


def network_filesystem_of(folder: Path) -> str | None:
    import psutil  # This is imported late, as no hook needs it.

    kinds = {Path(each.mountpoint): each.fstype for each in psutil.disk_partitions(all=True)}
    kind = next((kinds[each] for each in (folder, *folder.parents) if each in kinds), "")
    return kind if _NETWORK.fullmatch(kind) else None


def is_on_local_disks(root: Path) -> bool:
    """Linux never hears of another machine's writes. On other systems the answer is always no."""
    kinds: dict[Path, str] = {}
    for line in (read_if_present("/proc/self/mounts") or b"").splitlines():
        _, point, kind, *_ = line.split(b" ")
        unescaped = re.sub(rb"\\([0-7]{3})", lambda found: bytes([int(found[1], 8)]), point)
        kinds[Path(os.fsdecode(unescaped))] = os.fsdecode(kind)
    own = next((kinds[folder] for folder in (root, *root.parents) if folder in kinds), None)
    return {own, *(kind for point, kind in kinds.items() if point.is_relative_to(root))} <= _LOCAL

"""What kind of filesystem a folder lies on."""

import os
import re
from pathlib import Path

from rollback_hooks.base.system.files import read_if_present

_LOCAL = frozenset({"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs", "overlay"})
_NETWORK = re.compile(r"nfs4?|cifs|smb3|smbfs|afpfs|webdav|9p|afs|ceph|lustre|vboxsf|fuse\.(sshfs|glusterfs|rclone)")


def network_filesystem_of(folder: Path) -> str | None:
    import psutil  # This is imported late, as no hook needs it.

    kinds = {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}
    kind = next((kinds[path] for path in (folder, *folder.parents) if path in kinds), "")
    return kind if _NETWORK.fullmatch(kind) else None


def is_on_local_disks(root: Path) -> bool:
    """Return whether `root` and all mounts below it are on local disks.

    On other systems than Linux this is False. The kernel does not learn of another machine's writes to a network
    filesystem.
    """
    kinds: dict[Path, str] = {}
    for line in (read_if_present("/proc/self/mounts") or b"").splitlines():
        _, mount_point, kind, *_ = line.split(b" ")
        unescaped = re.sub(rb"\\([0-7]{3})", lambda found: bytes([int(found[1], 8)]), mount_point)
        kinds[Path(os.fsdecode(unescaped))] = os.fsdecode(kind)
    root_kind = next((kinds[folder] for folder in (root, *root.parents) if folder in kinds), None)
    return {root_kind, *(kind for mount_point, kind in kinds.items() if mount_point.is_relative_to(root))} <= _LOCAL

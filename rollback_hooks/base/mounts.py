"""Whether the kernel can be known to see every write below a folder."""

import os
import re
from pathlib import Path

from rollback_hooks.base.files import read_if_present

_LOCAL = frozenset({"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs", "overlay"})


def is_on_local_disks(root: Path) -> bool:
    """Linux never hears of another machine's writes. On other systems the answer is always no."""
    kinds: dict[Path, str] = {}
    for line in (read_if_present("/proc/self/mounts") or b"").splitlines():
        _, point, kind, *_ = line.split(b" ")
        unescaped = re.sub(rb"\\([0-7]{3})", lambda found: bytes([int(found[1], 8)]), point)
        kinds[Path(os.fsdecode(unescaped))] = os.fsdecode(kind)
    own = next((kinds[folder] for folder in (root, *root.parents) if folder in kinds), None)
    return {own, *(kind for point, kind in kinds.items() if point.is_relative_to(root))} <= _LOCAL

"""What a checkpoint knows besides its files: what it passed over, who had access, and git's rules at the time."""

import json
from dataclasses import dataclass, field
from typing import NamedTuple

from rollback_hooks.base.model.serialize import fields_of
from rollback_hooks.base.model.skip_reasons import OmissionReason, SkipReason
from rollback_hooks.base.system.access import Access
from rollback_hooks.base.system.paths import nearest_covering
from rollback_hooks.workspace.scan.rebuildable import ENVIRONMENT_PARTS, is_part_of_environment

REASONS: dict[OmissionReason, str] = {
    "too-large": "larger than [capture] max_file_size",
    "ignored-limit": "git-ignored files exceed [capture] max_ignored_size",
    "over-budget": "more than [loose] max_files or max_size allows",
    "unreadable": "cannot be read",
    "changing": "kept changing while it was read",
    "excluded": "matches [capture] exclude",
    "rebuildable": "can be rebuilt",
    "agent-data": "an agent's own history or cache",
    "worktree": "a linked worktree, which is a workspace of its own",
    "root": "a repository or workspace, which has a history of its own",
    "left-alone": "under leave_alone",
    "store": "a rollback-hooks store",
    "git": "git's own data, which `revert --git` restores",
    "sidecar": "saved as part of its SQLite database",
    "purged": "purged from the store",
    "given-up": "an old version of a large ignored file, given up for [retention] max_size",
    "damaged": "lost with a damaged store",
    "no-room": "too large for the space that is left on the store's disk",
    "in-cloud": "only in iCloud, and a checkpoint downloads nothing",
    "special": "a socket, FIFO or device",
    "watched": "it lies outside the project, and was only watched",
}
PROBLEMS = frozenset(
    {
        "too-large",
        "ignored-limit",
        "over-budget",
        "unreadable",
        "changing",
        "given-up",
        "damaged",
        "no-room",
        "in-cloud",
    }
)
"""The reasons that make a result partial. The others are the policy at work."""


@dataclass(frozen=True, slots=True)
class Skipped:
    """A path that was not captured or not restored. `reason` is a stable code, `detail` is for people."""

    path: str
    reason: SkipReason
    detail: str


class Omission(NamedTuple):
    reason: OmissionReason
    stamp: str = ""
    """A value that tells later whether a file that we could not keep is still the same. It is "" if unknown.

    For a folder that held an environment and nothing else, it is that environment's mark.
    """


@dataclass(frozen=True, slots=True)
class Notes:
    omitted: dict[str, Omission] = field(default_factory=dict)
    excludes: dict[str, str] = field(default_factory=dict)
    """For each top level, the ignore rules that no .gitignore holds."""
    ignore_case: list[str] = field(default_factory=list)
    """The top levels whose rules ignore case."""
    repositories: list[str] = field(default_factory=list)
    """Bare repositories, and folders such as .jj. Their files are captured, but only ever come back all together."""
    scope: list[str] = field(default_factory=list)
    """For loose files, the only paths that were looked at."""
    older_copies: dict[str, int] = field(default_factory=dict)
    """The busy files whose copy is older than the checkpoint, each with the time of its copy."""
    folder_access: dict[str, Access] = field(default_factory=dict)
    file_access: dict[str, Access] = field(default_factory=dict)
    """In both, an entry also holds for all below it that has no nearer one. If empty, the access is unknown."""
    root_mode: int = 0
    """The mode of the root itself, which no tree has. It is 0 if the root was gone."""

    def access(self, path: str, *, is_folder: bool) -> Access | None:
        """Return the owner, group and ACLs of a captured path, or None if they were not recorded."""
        table = self.folder_access if is_folder else self.file_access
        found = nearest_covering(path, table)
        return None if found is None else table[found]

    def has_other_access_than(self, later: "Notes") -> bool:
        recorded = self.folder_access, self.file_access, self.root_mode
        return bool(self.folder_access) and recorded != (later.folder_access, later.file_access, later.root_mode)

    def covers(self, path: str) -> bool:
        """Return whether this loose path was looked at."""
        return nearest_covering(path, self.scope) is not None

    def omission(self, path: str) -> Omission | None:
        found = nearest_covering(path, self.omitted)
        if found is None:
            return None
        omission, name = self.omitted[found], path[len(found) + 1 :].partition("/")[0]
        # Otherwise the first source to come beside an environment, or the last to go, would not count as a change.
        was_absent = name and omission.stamp in ENVIRONMENT_PARTS and not is_part_of_environment(omission.stamp, name)
        return None if was_absent else omission

    def skipped(self) -> list[Skipped]:
        return [Skipped(path, reason, REASONS[reason]) for path, (reason, _) in sorted(self.omitted.items())]

    def problems(self) -> list[Skipped]:
        return [skipped for skipped in self.skipped() if skipped.reason in PROBLEMS]

    def joined(self, later: "Notes") -> "Notes":
        """Return the notes of a checkpoint that stands for two moments. What either of them omitted stays omitted."""
        omitted = self.omitted | later.omitted
        for path in self.omitted.keys() & later.omitted.keys():
            if self.omitted[path] != later.omitted[path]:
                omitted[path] = Omission(later.omitted[path].reason)
        ignore_case = sorted({*self.ignore_case, *later.ignore_case})
        repositories = sorted({*self.repositories, *later.repositories})
        scope, older_copies = sorted({*self.scope, *later.scope}), self.older_copies | later.older_copies
        access = later.folder_access, later.file_access, later.root_mode
        return Notes(omitted, later.excludes | self.excludes, ignore_case, repositories, scope, older_copies, *access)

    def encode(self) -> bytes:
        return json.dumps(fields_of(self), sort_keys=True).encode()

    @classmethod
    def decode(cls, content: bytes) -> "Notes":
        found = json.loads(content)
        omitted = {path: Omission(*omission) for path, omission in found["omitted"].items()}
        ignore_case, repositories, scope = (found.get(key, []) for key in ("ignore_case", "repositories", "scope"))
        folder_access, file_access = (
            {path: Access(*access) for path, access in found.get(key, {}).items()}
            for key in ("folder_access", "file_access")
        )
        later_fields = found.get("older_copies", {}), folder_access, file_access, found.get("root_mode", 0)
        return cls(omitted, found["excludes"], ignore_case, repositories, scope, *later_fields)

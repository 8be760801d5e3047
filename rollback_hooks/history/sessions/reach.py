"""Sort what a call visibly touches into roots and loose paths, and find what of it cannot be saved."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from rollback_hooks.base.model.config import Config
from rollback_hooks.base.model.effects import Effects, Touch
from rollback_hooks.base.model.skip_reasons import OmissionReason
from rollback_hooks.base.strings import plural, size_text
from rollback_hooks.base.system import gitdir, locations
from rollback_hooks.base.system.locations import LOOSE, Root
from rollback_hooks.base.system.paths import abbreviate_home, is_within
from rollback_hooks.base.system.spelling import real_path
from rollback_hooks.history.sessions.outside_paths import is_or_holds_any, is_worth_saving, links_out_of
from rollback_hooks.shell.irreversible import DISK
from rollback_hooks.workspace.scan.notes import REASONS
from rollback_hooks.workspace.scan.survey import Survey, can_be_rebuilt, is_in_a_cache, is_scratch, survey
from rollback_hooks.workspace.workspace import loose_rules

_MOST_ROOTS = 20
_SECONDS_TO_STAY_LARGE = 60

_too_large_until: dict[str, float] = {}


class Reach:
    """The paths that a call touches, grouped by root. All are absolute, and have no link among their folders."""

    def __init__(self, own: Root, start: Path, settings: Config) -> None:
        """`own` is the agent's own root, and `start` is its working folder."""
        self._own = own
        self._start = start
        self._settings = settings
        self._budget = loose_rules(settings)
        self._roots_of_folders: dict[str, Path | None] = {}
        self.touches: defaultdict[Path, list[Touch]] = defaultdict(list)
        """The touches in each root. Under LOOSE there are only those that will be saved."""
        self.opaque_in: set[Path] = set()
        self.not_saved: dict[str, OmissionReason] = {}
        """The loose paths that are over a limit, each with a reason of skip_reasons.py."""
        self.threats: list[str] = []
        """Descriptions of what the call would destroy for good."""
        self.warnings: list[str] = []
        self.mentioned: list[str] = []
        """The loose paths that are saved only because they are mentioned."""
        self.only_watched: list[str] = []
        """The mentioned paths that cannot be saved, and whose loss is at least to be named."""
        self._loose_touches: list[Touch] = []
        self._loose_mentions: list[str] = []

    def sort(self, effects: Effects) -> None:
        """Assign each touched path to its root. The slow part, measuring the loose paths, is left to `count_loose`."""
        for touch in (resolved for given in effects.touches for resolved in _with_links_followed(given)):
            if not self._check_home_and_stores(touch):
                self._sort_touch(touch)
        for folder in effects.opaque_in:
            if root := self._root_of(real_path(folder)):
                self.opaque_in.add(root)
        self.threats += effects.erasures

    def sort_mentions(self, mentions: Iterable[str], secrets: list[str]) -> None:
        """Assign the existing paths that an opaque part mentions, and those that the project's links lead to.

        `secrets` has the globs of what must not be copied. A mere mention never causes a question.
        """
        own = str(self._own.path)
        linked = links_out_of(own) if self._own.path != LOOSE else {}
        for path in sorted({real_path(path) for path in mentions if os.path.exists(path)}.union(linked.values())):
            root = self._root_of(path)
            if root and (root in self.opaque_in or self._is_user_project(root) or _is_a_visible_top(path, root)):
                self.opaque_in.add(root)
            elif is_worth_saving(path) and not any(is_within(inner, path) for inner in (self._home, *self._stores)):
                holds_more = is_within(own, path) or is_or_holds_any(path, secrets)
                is_in_a_store = any(is_within(path, store) for store in self._stores)
                if not (is_in_a_store or self._settings.leaves_alone(Path(path))):
                    (self.only_watched if holds_more else self._loose_mentions).append(path)

    @property
    def has_loose_paths(self) -> bool:
        return bool(self._loose_touches or self._loose_mentions)

    @property
    def touches_loose_paths(self) -> bool:
        return bool(self._loose_touches)

    def other_roots(self) -> list[Path]:
        roots = sorted(
            {*self.touches, *self.opaque_in, *([LOOSE] if self.not_saved or self.mentioned else [])} - {self._own.path}
        )
        wanted = [root for root in roots if root == LOOSE or not self._settings.leaves_alone(root)]
        for root in wanted[_MOST_ROOTS:]:
            description = f"{abbreviate_home(root)} (one call saves at most {_MOST_ROOTS} other repositories)"
            (self.threats if any(touch.destroys for touch in self.touches[root]) else self.warnings).append(description)
        return wanted[:_MOST_ROOTS]

    @cached_property
    def _home(self) -> str:
        return real_path(Path.home())

    @cached_property
    def _stores(self) -> list[str]:
        return [real_path(locations.data_home() / "stores"), str(self._own.store)]

    def _check_home_and_stores(self, touch: Touch) -> bool:
        """Return whether the touch lies inside a store.

        Add a threat if it destroys a store or the home folder, since nothing could bring those back.
        """
        if touch.how in ("create", "edit") or touch.among in ("tracked", "git"):
            return False
        takes_all, removes = touch.among == "all", touch.how == "remove"
        if is_within(self._home, touch.path) and (takes_all or (removes and self._may_lie_in_the_home_folder(touch))):
            self.threats.append("the home folder" if takes_all else f"files anywhere in {abbreviate_home(touch.path)}")
            return False
        for store in self._stores:
            is_inside = is_within(touch.path, store)
            if is_inside or (touch.may_reach(store) and (takes_all or (removes and touch.among != "untracked"))):
                self.threats.append(f"the checkpoints in {abbreviate_home(touch.path if is_inside else store)}")
                return is_inside
        return False

    def _may_lie_in_the_home_folder(self, touch: Touch) -> bool:
        return touch.path == self._home or not is_scratch(touch.path) or touch.may_reach(self._home)

    def _sort_touch(self, touch: Touch) -> None:
        if touch.how == "create" and os.path.lexists(touch.path):
            return
        root = self._root_of(touch.path)
        if touch.how in ("overwrite", "remove") and re.fullmatch(DISK, touch.path) and not os.path.isfile(touch.path):
            self.threats.append(f"all that is on the disk {touch.path}")
        elif root:
            self.touches[root].append(touch)
        elif touch.among in ("all", "some") and not is_scratch(touch.path):
            self._loose_touches.append(touch)
        elif touch.among == "tracked" and touch.destroys and _is_a_folder(touch.path) and not is_scratch(touch.path):
            # Only git knows which files these are, as with a repository of dotfiles.
            self.threats.append(f"the uncommitted changes in {abbreviate_home(touch.path)} (it is no workspace)")
        elif touch.among.startswith("untracked") and _is_a_folder(touch.path) and not is_scratch(touch.path):
            self._loose_touches.append(replace(touch, among="some"))
        if (touch.among == "all" or touch.how == "remove") and _is_a_folder(touch.path):
            # A root's scan skips the linked worktrees in it, and scratch folders are not searched for roots.
            around = {*filter(None, [root]), self._own.path} - {LOOSE}
            for inner in (*around, *(worktree for top in around for worktree in gitdir.linked_worktrees(top))):
                if inner != root and is_within(str(inner), touch.path) and inner.is_dir():
                    self.touches[inner].append(replace(touch, path=str(inner)))

    def _root_of(self, path: str) -> Path | None:
        folder = path if _is_a_folder(path) else os.path.dirname(path)
        if folder not in self._roots_of_folders:
            self._roots_of_folders[folder] = self._root_of_folder(folder)
        return self._roots_of_folders[folder]

    def _root_of_folder(self, folder: str) -> Path | None:
        own = str(self._own.path)
        if self._own.path != LOOSE and is_within(folder, own):
            while folder != own and not (os.path.isfile(f"{folder}/.git") and gitdir.is_linked_worktree(folder)):
                folder = os.path.dirname(folder)
            return Path(folder)
        if is_in_a_cache(folder):
            return None
        folders = [
            ancestor
            for ancestor in locations.upwards(Path(folder))
            if ancestor.is_dir() and not locations.is_too_wide(ancestor)
        ]
        top_level = None
        # A nested repository or submodule is part of the one around it, and a linked worktree is not.
        for candidate in filter(locations.is_or_was_a_top_level, folders):
            top_level = candidate
            if gitdir.is_linked_worktree(candidate):
                break
        return top_level or next(filter(locations.has_store, folders), None)

    def _is_user_project(self, root: Path) -> bool:
        """Return whether this root is a project of the user, and not the repository of a tool such as ~/.nvm."""
        if locations.has_store(root) or locations.main_workspace_of(root) == locations.main_workspace_of(
            self._own.path
        ):
            return True
        beside = self._start if self._own.path == LOOSE else self._own.path.parent
        return root.is_relative_to(beside) and not any(part.startswith(".") for part in root.relative_to(beside).parts)

    def count_loose(self) -> None:
        """Measure the loose paths, and keep those that fit the budget.

        Single files come first, so that one large folder does not use up the budget for them.
        """
        counted: list[Touch] = []
        for touch in sorted(self._loose_touches, key=lambda loose: (_is_a_folder(loose.path), loose.path)):
            is_counted = any(is_within(touch.path, earlier.path) for earlier in counted)
            if self._settings.leaves_alone(Path(touch.path)) or is_counted:
                continue
            if _is_a_folder(touch.path) and can_be_rebuilt(touch.path):
                if touch.how == "remove" and touch.among == "all" and not is_in_a_cache(touch.path):
                    self.not_saved[touch.path] = "rebuildable"
                continue
            if is_within(self._home, touch.path):
                self._give_up_on(touch, touch.path, "over-budget", "too wide to save", asks=False)
            elif self._fits(touch, survey(touch.path, self._budget)):
                self.touches[LOOSE].append(touch)
                counted += [touch] if _is_a_folder(touch.path) else []
        for path in sorted(self._loose_mentions, key=_is_a_folder):
            if not any(is_within(path, saved) for saved in (*self.mentioned, *(touch.path for touch in counted))):
                self._count_mention(path)

    def _count_mention(self, path: str) -> None:
        # Measuring a folder up to the budget takes long, and a large one is often mentioned by every call.
        if time.monotonic() > _too_large_until.get(path, 0):
            found = survey(path, self._budget)
            if not (found.is_over_budget or found.has_a_key):
                self.mentioned.append(path)
                self.only_watched += found.paths_with("root")
                self._spend(found)
                return
            if found.is_over_budget and self._budget == loose_rules(self._settings):
                _too_large_until[path] = time.monotonic() + _SECONDS_TO_STAY_LARGE
        self.only_watched.append(path)

    def _spend(self, found: Survey) -> None:
        budget = self._budget
        self._budget = replace(budget, max_files=budget.max_files - found.files, max_size=budget.max_size - found.size)

    def _fits(self, touch: Touch, found: Survey) -> bool:
        for root in found.paths_with("root"):
            self.touches[Path(root)].append(replace(touch, path=root))
        if found.is_over_budget:
            limits = self._settings.loose
            amount = f"more than {plural(limits.max_files, 'file')} or {size_text(limits.max_size)} outside any project"
            self._give_up_on(touch, touch.path, "over-budget", amount)
            return False
        for path, reason in found.passed_over.items():
            if reason in ("too-large", "unreadable", "in-cloud", "store", "git") and touch.may_reach(path):
                self._give_up_on(touch, path, reason, "git's own data" if reason == "git" else REASONS[reason])
        self._spend(found)
        return True

    def _give_up_on(self, touch: Touch, path: str, reason: OmissionReason, detail: str, *, asks: bool = True) -> None:
        if can_be_rebuilt(path):
            return
        if touch.surely_destroys and asks:
            self.threats.append(f"{abbreviate_home(path)} ({detail})")
        elif not touch.surely_destroys:
            self.warnings.append(f"{abbreviate_home(path)} ({detail})")
        if not is_within(self._home, path):
            self.not_saved[path] = reason


def _is_a_visible_top(path: str, root: Path) -> bool:
    """Return whether the path is a whole repository, and not a tool's, such as ~/.nvm."""
    return path == str(root) and "/." not in path and is_worth_saving(path)


def _is_a_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _with_links_followed(touch: Touch) -> list[Touch]:
    """Return the touch with its links resolved.

    A write to a link yields both the link and its target, because some tools write to the target and others replace the
    link.
    """
    above, name = os.path.split(touch.path)
    paths = [os.path.join(real_path(above), name)]
    if touch.how not in ("move", "remove") and os.path.islink(paths[0]):
        paths.append(real_path(paths[0]))
    return [replace(touch, path=path) for path in paths]

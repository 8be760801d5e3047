"""What a call removed or overwrote, although no checkpoint holds it."""

import os
import shlex
from contextlib import suppress
from itertools import islice
from pathlib import Path

from rollback_hooks.base.system.locations import LOOSE
from rollback_hooks.base.system.open_files import OpenFiles
from rollback_hooks.base.system.own_command import in_this_shell
from rollback_hooks.base.system.paths import abbreviate_home, is_within, nearest_covering
from rollback_hooks.history.sessions.root_event import RootEvent
from rollback_hooks.workspace.scan.cache import STAT_KEY
from rollback_hooks.workspace.scan.disposable import comes_back_by_itself
from rollback_hooks.workspace.scan.notes import PROBLEMS, REASONS, Notes, Omission, Skipped
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store import StoreTables, all_stores, owner_of
from rollback_hooks.workspace.store.calls import CallRow, Uncaptured

_REASONS_THAT_COUNT = {"rebuildable", "excluded", *PROBLEMS} - {"changing"}
_MOST_CHECKPOINTS = 500


def _is_worth_reporting(path: str, reason: str) -> bool:
    return reason in _REASONS_THAT_COUNT and not (reason == "rebuildable" and comes_back_by_itself(path))


def _stamp(path: Path) -> str:
    with suppress(OSError):
        found = path.lstat()
        return f"{found.st_size}:{found.st_mtime_ns}"
    return ""


def named_but_uncaptured(root_event: RootEvent, state: State) -> list[Uncaptured]:
    """Return the paths that the call names but that its checkpoint does not hold. Call this before the call runs."""
    found = [
        Uncaptured(root_event.relative(path), why, is_removed=why == "rebuildable")
        for path, why in root_event.not_saved.items()
    ]
    found = [uncaptured for uncaptured in found if _is_worth_reporting(uncaptured.path, uncaptured.reason)]
    for touch in (
        candidate for candidate in root_event.touches if candidate.how != "create" and candidate.among == "all"
    ):
        omission = state.notes.omission(path := root_event.relative(touch.path))
        is_output = (
            omission and omission.reason == "rebuildable" and root_event.effects.is_opaque and touch.how != "remove"
        )
        if (
            omission
            and _is_worth_reporting(path, omission.reason)
            and not is_output
            and (stamp := _stamp(Path(touch.path)))
        ):
            found.append(Uncaptured(path, omission.reason, stamp, touch.how in ("remove", "move")))
    return found


def lost_by(root: Path, store: StoreTables, call: CallRow, state: State) -> list[Uncaptured]:
    """Return the uncaptured paths that a call destroyed, given the state after it. Its end must not be recorded yet."""
    lost = {item.path: item for item in call.uncaptured if not item.stamp or item.stamp != _stamp(root / item.path)}
    if call.notes_before not in (None, state.notes_digest) and call.owns != []:
        written: list[Uncaptured] = []
        for path, before in _notes_before(store, call).omitted.items():
            may_own = call.command or call.owns is None or nearest_covering(path, call.owns) is not None
            if not may_own or not _is_worth_reporting(path, before.reason):
                continue
            if path not in state.notes.omitted and not os.path.lexists(root / path):
                lost[path] = Uncaptured(path, before.reason, is_removed=True)
            elif (
                before.reason in PROBLEMS
                and state.notes.omitted.get(path) != before
                and _was_written(root / path, before)
            ):
                written.append(Uncaptured(path, before.reason))
        if written:
            # What a running program keeps writing, such as a server's log, is not the call's work.
            open_files = OpenFiles(root)
            lost |= {
                item.path: item
                for item in written
                if item.path not in lost and not open_files.has_a_writer(str(root / item.path))
            }
    return list(lost.values())


def _was_written(file: Path, before: Omission) -> bool:
    """Return whether the file's size, time or inode has changed."""
    if len(key := bytes.fromhex(before.stamp)) < STAT_KEY.size:
        return False
    _, size, modified, _, inode = STAT_KEY.unpack_from(key)
    with suppress(OSError):
        now = file.lstat()
        return (now.st_size, now.st_mtime_ns, now.st_ino) != (size, modified, inode)
    return False


def _notes_before(store: StoreTables, call: CallRow) -> Notes:
    return Notes.decode(store.objects.read(call.notes_before)) if call.notes_before else Notes()


def advice_on_older_copy(store: StoreTables, root: Path, path: str) -> str | None:
    """Return a sentence with a command, if an earlier call has saved this loose path, or it has a store of its own."""
    if root != LOOSE:
        return None
    absolute, program = f"/{path}", shlex.join(in_this_shell())
    owners = (str(owner) for owner in map(owner_of, all_stores()) if owner and not owner.exists())
    if project := next((owner for owner in owners if is_within(owner, absolute)), None):
        command = f"{program} --cwd {shlex.quote(project)} revert latest --git"
        return f"For the last checkpoint of {abbreviate_home(project)}, run: {command}"
    if any(store.trees.find(saved.tree, path) for saved in islice(store.checkpoints.all(), _MOST_CHECKPOINTS)):
        return f"For what was saved of it earlier, run: {program} restore {shlex.quote(absolute)}"
    return None


def losses_of(root: Path, store: StoreTables, calls: list[CallRow], state: State) -> list[Skipped]:
    """Return the uncaptured paths that these calls destroyed, except any that they made or were rebuilt since."""
    found: dict[str, Skipped] = {}
    first = min((call for call in calls if call.notes_before), key=lambda call: call.seq, default=None)
    for call in (call for call in calls if call.after is not None or call.status == "open"):
        for path, reason, _, is_removed in call.uncaptured if call.after else lost_by(root, store, call, state):
            was_there = root == LOOSE or _notes_before(store, first or call).omission(path) is not None
            is_rebuilt = reason == "rebuildable" and is_removed and os.path.lexists(root / path)
            if was_there and not is_rebuilt:
                what = "it was removed or moved" if is_removed or not os.path.lexists(root / path) else "it was changed"
                why = (
                    "and not saved, since it counts as a build's output or a dependency"
                    if reason == "rebuildable"
                    else f"and not saved ({REASONS[reason]})"
                )
                older = advice_on_older_copy(store, root, path)
                found[path] = Skipped(path, reason, f"{what}, {why}" + (f". {older}" if older else ""))
    return [found[path] for path in sorted(found)]

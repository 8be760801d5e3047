"""Whether a call that is about to run would lose one of the things that were lost before."""

import bisect
import os
from collections.abc import Collection, Iterator
from functools import partial
from itertools import islice

from rollback_hooks.base.model.effects import Effects, RefMove, Touch
from rollback_hooks.base.model.events import Event
from rollback_hooks.base.system import git
from rollback_hooks.base.system.files import walk
from rollback_hooks.base.system.paths import parents
from rollback_hooks.base.system.spelling import real_path
from rollback_hooks.history.losses.content import keeps_most_of, words_of
from rollback_hooks.history.losses.generated_files import looks_like_output
from rollback_hooks.history.losses.git_copies import INDEX, GitCopies
from rollback_hooks.history.losses.names import commit_named
from rollback_hooks.history.losses.origins import others_content
from rollback_hooks.history.losses.prompts import asks_to_destroy
from rollback_hooks.history.sessions.tracking import find_call
from rollback_hooks.workspace.scan.changes import notes_of
from rollback_hooks.workspace.scan.disposable import is_disposable
from rollback_hooks.workspace.scan.ignored import IgnoredIn
from rollback_hooks.workspace.store.calls import LostCommit
from rollback_hooks.workspace.store.trees import Entry
from rollback_hooks.workspace.workspace import Workspace

_MOST_FILES = 500
_MOST_REF_MOVES = 20
_TAKES_FROM_STASH = ("git stash drop", "git stash clear", "git stash pop", "git stash apply")


class LostBefore:
    """The names of what was lost, indexed so that the time of a search hardly grows with their number."""

    def __init__(self, root: str, names: Collection[str]) -> None:
        self.commits = {name: found for name in names if (found := commit_named(name))}
        self._names = {
            os.path.normpath(os.path.join(root, os.path.expanduser(name))): name
            for name in names
            if name not in self.commits
        }
        self._paths = sorted(self._names)

    def at(self, path: str) -> Iterator[tuple[str, str]]:
        """Yield each name that covers this absolute path or lies below it, with the narrower of the two paths."""
        yield from ((self._names[above], path) for above in (path, *parents(path)) if above in self._names)
        folder = path.rstrip("/")
        # "0" is the character after "/".
        start, end = (bisect.bisect_left(self._paths, folder + mark) for mark in "/0")
        yield from ((self._names[below], below) for below in self._paths[start:end])


def names_lost_again(workspace: Workspace, event: Event, effects: Effects, lost: LostBefore) -> Iterator[str]:
    """Yield the names in `lost` that the call would lose again. Call this after the call's first checkpoint."""
    for move in (candidate for candidate in effects.ref_moves[:_MOST_REF_MOVES] if not candidate.is_safeguarded):
        yield from (name for name, commit in lost.commits.items() if _drops(move, commit))
    reached = [(touch, *match) for touch in _destroying(effects) for match in _reached_by(touch, lost)]
    call = find_call(workspace.store, event) if reached else None
    if call is None or (before := workspace.store.checkpoints.at(call.before)) is None:
        return
    root, copies = os.path.join(workspace.root, ""), GitCopies(workspace)
    is_ignored = IgnoredIn(workspace.store, before.tree, notes_of(workspace.store, before))
    files: dict[str, tuple[Entry, Touch, str]] = {}
    for touch, name, real, as_given in reached:
        inside = f"{real}/".removeprefix(root)
        if f"{real}/".startswith(root) and (entry := workspace.store.trees.find(before.tree, inside)):
            below = workspace.store.trees.walk(entry.digest) if entry.is_folder else [("", entry)]
            sure = (
                (f"{inside}{path}".rstrip("/"), file)
                for path, file in below
                if file.is_file and effects.surely_reaches(touch, f"{as_given}/{path}".rstrip("/"))
            )
            files |= {
                path: (file, touch, name)
                for path, file in islice(sure, _MOST_FILES)
                if not is_disposable(path, is_ignored=is_ignored(path))
            }
        elif (
            event.command
            and touch.among in ("all", "some")
            and os.path.lexists(real)
            and effects.surely_reaches(touch, as_given)
        ):
            yield name
    taken = _taken(workspace, event, copies, is_ignored, files)
    prompt = workspace.store.turns.prompt(call.session, call.turn_id) or ""
    taken = {path: entry for path, entry in taken.items() if not asks_to_destroy(prompt, path, is_discarded=False)}
    for path in others_content(workspace.store, copies, call, taken, [before.head] if before.head else []):
        entry, touch, name = files[path]
        if touch.how == "remove" or not looks_like_output(workspace.store.objects, path, entry):
            yield name


def may_lose_anything(workspace: Workspace, event: Event, effects: Effects) -> bool:
    """Return whether the visible parts of a call may cause any loss. In doubt, return True."""
    touches = list(islice(_destroying(effects), _MOST_FILES + 1))
    is_too_much = len(touches) > _MOST_FILES or any(_holds_too_many_files(touch.path) for touch in touches)
    if is_too_much or not all(move.is_safeguarded for move in effects.ref_moves):
        return True
    everything = LostBefore(str(workspace.root), [real_path(touch.path) for touch in touches])
    return any(names_lost_again(workspace, event, effects, everything))


def _holds_too_many_files(path: str) -> bool:
    def names() -> Iterator[str]:
        for _, folders, files in walk(path):
            folders[:] = [folder for folder in folders if folder != ".git"]
            yield from (*folders, *files)

    return any(islice(names(), _MOST_FILES, None))


def _destroying(effects: Effects) -> Iterator[Touch]:
    """Yield the touches that destroy content.

    A stash keeps uncommitted work safe from what follows it, unless the same command drops that stash.
    """
    titles = [run.title for run in effects.runs]
    stashes = [
        index for index, title in enumerate(titles) if title.startswith("git stash") and title not in _TAKES_FROM_STASH
    ]
    next_use = next((title for title in titles[stashes[0] :] if title in _TAKES_FROM_STASH), None) if stashes else None
    is_dropped = next_use in ("git stash drop", "git stash clear")
    for touch in effects.touches:
        if is_dropped and touch.run in stashes and touch.among != "git":
            yield Touch(touch.path, "overwrite", "tracked")
            yield from [Touch(touch.path, "remove", "untracked")] if touch.among == "some" else ()
        elif touch.how in ("remove", "overwrite") and not effects.doubtful.get(touch):
            is_stashed = stashes and not is_dropped and touch.among == "tracked" and (touch.run or 0) > stashes[0]
            yield from () if is_stashed else [touch]


def _reached_by(touch: Touch, lost: LostBefore) -> Iterator[tuple[str, str, str]]:
    """Yield each lost name that the touch reaches, with the real path and the path as the command spells it."""
    folder, name = os.path.split(touch.path)
    is_the_link_itself = touch.how == "remove" and touch.among == "all"
    real = os.path.join(real_path(folder), name) if is_the_link_itself else real_path(touch.path)
    for lost_name, path in lost.at(real):
        yield lost_name, path, touch.path + path.removeprefix(real)


def _taken(
    workspace: Workspace,
    event: Event,
    copies: GitCopies,
    is_ignored: IgnoredIn,
    files: dict[str, tuple[Entry, Touch, str]],
) -> dict[str, Entry]:
    """Return the files that would be destroyed, without those that git would skip or an edit tool only edits."""
    store = workspace.store
    chosen_by_git = {path: entry for path, (entry, touch, _) in files.items() if touch.among not in ("all", "some")}
    tracked = copies.blobs(chosen_by_git, [INDEX])
    taken = {}
    for path, (entry, touch, _) in files.items():
        if path in chosen_by_git:
            is_taken = (path in tracked) == (touch.among == "tracked")
            is_taken = is_taken and not (touch.among == "untracked" and is_ignored(path))
        elif event.command:
            is_taken = True
        else:
            content = None if event.content is None else event.content.encode(errors="surrogatepass")
            old = next(store.objects.stream(entry.digest))
            is_taken = content is not None and not keeps_most_of(words_of(path, old), words_of(path, content))
        if is_taken:
            taken[path] = entry
    return taken


def _drops(move: RefMove, lost: LostCommit) -> bool:
    ask = partial(git.ask_for_lines, move.folder)
    is_of_the_stash = move.ref == "refs/stash" or move.ref.startswith("stash@")
    if not move.folder.isprintable() or is_of_the_stash != (lost.ref == "refs/stash"):
        return False
    if any(word.startswith("-") or not word.isprintable() for word in (move.ref, move.target or "")):
        return False
    if is_of_the_stash:
        dropped = ask("rev-list", "-g", move.ref, "--") if move.ref == lost.ref else ask("rev-parse", move.ref)
        return any(commit.startswith(lost.commit) for commit in dropped)
    if move.ref not in ("HEAD", "@{push}", lost.ref) or ask("rev-parse", "--symbolic-full-name", move.ref) != [
        lost.ref
    ]:
        return False
    holders = ask("for-each-ref", "--format=%(refname)", f"--contains={lost.commit}")
    is_the_only_ref = lost.ref in holders if lost.ref.startswith("refs/remotes/") else holders == [lost.ref]
    stays = move.target and any(
        commit.startswith(lost.commit) for commit in ask("merge-base", lost.commit, move.target)
    )
    return is_the_only_ref and not stays

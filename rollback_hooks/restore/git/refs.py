"""Choose the refs and stashes that `--git` moves. No commit is left unreachable."""

from rollback_hooks.base.system.git import RESCUE_REFS
from rollback_hooks.history.git.changes import STASH, GitChange
from rollback_hooks.history.git.stored_repository import OPERATION_HEADS, OPERATION_REFS, GitFolder


def ref_changes(
    folder: str, present: GitFolder, old: GitFolder, undone: list[GitChange] | None, busy: set[str]
) -> list[GitChange]:
    """Return the changes that bring the refs and stashes of `present` back to those of `old`.

    For a redo, `undone` is what the earlier restore did. The refs in `busy` belong to another root.
    """
    (now, stashes_now), (then, stashes_then) = present.ref_state(), old.ref_state()
    if undone is None:
        # What was made since stays. A remote's branches are facts about the remote, and come back only if lost.
        names = [name for name in then if name not in now or not (name in busy or name.startswith("refs/remotes/"))]
        names = [name for name in names if name != "HEAD" or then[name] not in busy]
        names += [name for name in OPERATION_REFS if name not in then]
        stashes = [
            GitChange(folder, STASH, None, commit, stashes_then[commit])
            for commit in stashes_then
            if commit not in stashes_now
        ]
    else:
        own = [change for change in undone if change.repository == folder]
        names = [change.name for change in own if change.name != STASH and change.name in now | then]
        stashes = [
            GitChange(folder, STASH, change.new, change.old, change.message)
            for change in own
            if change.name == STASH and (change.new in stashes_now or (change.old and change.old not in stashes_now))
        ]
    moves = [
        GitChange(folder, name, now.get(name), then.get(name)) for name in names if now.get(name) != then.get(name)
    ]
    return [*with_rescues(present, moves, now), *reversed(stashes)]


def with_rescues(present: GitFolder, moves: list[GitChange], now: dict[str, str]) -> list[GitChange]:
    """Return `moves`, preceded by a new ref for each commit that they would orphan. `now` has the present refs."""
    moved = {move.name for move in moves}
    staying = {commit for name, commit in now.items() if name not in moved and name.startswith("refs/")}
    rescues = [
        GitChange(move.repository, f"{RESCUE_REFS}/{move.name.removeprefix('refs/')}-{move.old[:7]}", None, move.old)
        for move in moves
        if move.name not in OPERATION_HEADS
        and move.old
        and not move.old.startswith("refs/")
        and move.old not in staying
        and not _stays_reachable(present, move, moves)
    ]
    return [*(rescue for rescue in rescues if rescue.name not in now), *moves]


def _stays_reachable(repository: GitFolder, move: GitChange, moves: list[GitChange]) -> bool:
    tips = {
        other.new
        for other in moves
        if other.new and not other.new.startswith("refs/") and other.name not in OPERATION_REFS
    }
    if move.old in tips:
        return True
    return move.new in tips and repository.succeeds("merge-base", "--is-ancestor", str(move.old), str(move.new))

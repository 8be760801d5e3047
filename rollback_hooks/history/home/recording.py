"""Keep a copy of the listed files, and record a call among the loose files only once it has changed any of them.

Nearly all calls change none, and so cost two looks and no second checkpoint.
"""

import json
import time
from collections.abc import Collection
from dataclasses import replace

from rollback_hooks.base.model.home_files import HomeFiles, all_home_files
from rollback_hooks.base.system import locations
from rollback_hooks.base.system.paths import is_within, nearest_covering, parents
from rollback_hooks.base.system.processes import wait_until
from rollback_hooks.history.home.stamps import HomeStamps, folders_from_home_to, has_moved_into_a_folder, take_stamps
from rollback_hooks.history.sessions import tracking
from rollback_hooks.history.sessions.index import SessionIndex
from rollback_hooks.history.sessions.running_calls import is_running
from rollback_hooks.workspace.scan.changes import notes_of
from rollback_hooks.workspace.scan.loose import Scope
from rollback_hooks.workspace.scan.notes import Notes
from rollback_hooks.workspace.scan.scanner import State
from rollback_hooks.workspace.store.calls import CallRow, Uncaptured, encode_call
from rollback_hooks.workspace.store.checkpoints import Cause, CheckpointRow
from rollback_hooks.workspace.store.objects import digest_of
from rollback_hooks.workspace.store.trees import EMPTY
from rollback_hooks.workspace.workspace import Workspace

_LAST_COPY = "copy of the home folder"
_TRUSTED_FOR = 60
"""For this many seconds, the last copy is not looked for again. Retention or a purge may have taken it."""


def listed_files(workspace: Workspace) -> list[HomeFiles]:
    of_agents = (entry for host in workspace.plugins.hosts().values() for entry in host._home_files())
    return all_home_files(workspace.config, of_agents)


def record_before_call(workspace: Workspace, call: int, also_watched: Collection[str]) -> None:
    """Record with the call how the home folder is, after saving the listed files if they have changed."""
    store = workspace.store
    found = _take_stamps(workspace, listed_files(workspace), [*folders_from_home_to(workspace.root), *also_watched])
    version = digest_of(json.dumps(found.saved).encode()).hex()
    last_version, found.copy, checked = json.loads(store.database.get(_LAST_COPY, store.root) or '["", "", 0]')
    if version != last_version or abs(time.time() - checked) > _TRUSTED_FOR:
        found.copy, checked = _copy_of(workspace.pool.loose(), found, is_unchanged=version == last_version), time.time()
    with store.transaction():
        store.database.set(_LAST_COPY, json.dumps([version, found.copy, checked]), store.root)
        store.calls.set_home(call, store.objects.put(found.encode()))


def _take_stamps(workspace: Workspace, files: list[HomeFiles], tops: list[str]) -> HomeStamps:
    found = take_stamps(files, tops, workspace.root)
    for stamps in (found.saved, found.watched) if workspace.config.leave_alone else ():
        for path in [path for path in stamps if workspace.config.leaves_alone(locations.LOOSE / path)]:
            del stamps[path]
    return found


def _copy_of(loose: Workspace, found: HomeStamps, *, is_unchanged: bool) -> str:
    if not found.saved:
        return ""
    if is_unchanged and loose.has_store and loose.store.checkpoints.with_id(found.copy):
        return found.copy
    return loose.checkpoint(
        Cause("watch", subject="home folder"), Scope([path[1:] for path in found.saved])
    ).checkpoint.id


def record_without_an_event(workspace: Workspace, ended_late: list[CallRow]) -> None:
    """Record what these calls and the running ones have done. One that was cut off stays open until the next prompt."""
    under_way = workspace.store.calls.under_way() if workspace.has_store else []
    for call in (*ended_late, *(call for call in under_way if is_running(workspace.store, call))):
        if call.home:
            record_after_call(workspace, call, 0)


def record_after_call(workspace: Workspace, call: CallRow, seconds: float) -> CallRow | None:
    """Return the call's row among the loose files if it has changed a listed file, or destroyed a watched one."""
    store = workspace.store
    before = HomeStamps.decode(store.objects.read(call.home or b""))
    after = _take_stamps(workspace, before.files, before.tops)
    if has_ended := call.status != "open":
        with store.transaction():
            store.calls.set_home(call.seq, None)
    if (has_ended and call.after is None) or (before.saved, before.watched) == (after.saved, after.watched):
        return None
    loose = workspace.pool.loose()
    has_a_row = workspace.is_loose or loose.address in call.other_roots
    own = _row_among_loose_files(loose, call, seconds) if has_a_row else None
    start = loose.store.checkpoints.at(own.before) if own else None
    # What the call names has been saved or asked about already.
    covered = [str(root.path) for root in (workspace.address, *call.other_roots) if root.path != locations.LOOSE]
    covered += (f"/{path}" for path in (notes_of(loose.store, start).scope if start else ()))
    covered += (f"/{item.path}" for item in (own.uncaptured if own else ()))

    def is_news(path: str) -> bool:
        return not any(is_within(path, folder) for folder in covered)

    changed = list(filter(is_news, _changed(call, before, after)))
    # A folder of which nothing but saved files went is no loss.
    lost = [
        path
        for path in _lost(workspace, call, before, after)
        if any(is_news(f"{path}/{name}") for name in before.watched[path].names.split("/"))
    ]
    copy = loose.store.checkpoints.with_id(before.copy) if changed and loose.has_store else None
    missing = [
        path for path in changed if path in before.saved and not (copy and loose.store.trees.find(copy.tree, path))
    ]
    changed, lost = [path[1:] for path in changed if path not in missing], [path[1:] for path in (*lost, *missing)]
    return _record(workspace, call, own, copy, changed, lost) if changed or lost else None


def _row_among_loose_files(loose: Workspace, call: CallRow, seconds: float) -> CallRow | None:
    """Return the row of a call that names loose files too. Another thread records its end, so this waits for that."""

    def rows() -> list[CallRow]:
        return loose.store.calls.with_id(call.session, call.call_id, 1)

    wait_until(lambda: any(row.after for row in rows()), seconds)
    return next((row for row in rows() if row.after or call.status == "open"), None)


def _changed(call: CallRow, before: HomeStamps, after: HomeStamps) -> list[str]:
    """Return the saved files whose change counts as the call's work.

    A test run or a formatter has no business there, so a mere edit during one is taken for the person's.
    """
    return [
        path
        for path, stamp in before.saved.items()
        if stamp._replace(is_rewritten=stamp.is_rewritten or call.is_routine).is_lost_in(
            after.saved.get(path) or after.watched.get(path)
        )
    ]


def _lost(workspace: Workspace, call: CallRow, before: HomeStamps, after: HomeStamps) -> list[str]:
    """Return the outermost of the watched paths that are destroyed, except those that this session made or renamed."""
    notices, now = workspace.store.notices, after.saved | after.watched
    made = after.watched.keys() - before.watched.keys()
    renamed = {after.watched[path].inode for path in made} - {0}
    for path in made:
        notices.add(call.session, f"made {path!a}")
    lost = {
        path
        for path, stamp in before.watched.items()
        if stamp.is_lost_in(now.get(path))
        and not (path not in now and stamp.inode in renamed and any(now[new].size == stamp.size for new in made))
        and not notices.count(call.session, f"made {path!a}")
        and not (path not in now and has_moved_into_a_folder(path, stamp, after))
    }
    return sorted(path for path in lost if lost.isdisjoint(parents(path)))


def _record(
    workspace: Workspace,
    call: CallRow,
    own: CallRow | None,
    copy: CheckpointRow | None,
    changed: list[str],
    lost: list[str],
) -> CallRow | None:
    """Return the call's row, now with a start that is made from the copy. `own` is the row that it has, if any."""
    loose = workspace.pool.loose()
    store = loose.store
    with loose.recording():
        start = _state_before(loose, store.checkpoints.at(own.before) if own else None, copy, changed)
        end = loose.scan(Scope(start.notes.scope))
        if not lost and not any(
            store.trees.find(start.tree, path) != store.trees.find(end.tree, path) for path in changed
        ):
            return None
        seq = own.seq if own else _add_call(workspace, call)
        cause = Cause(
            "hook", "before", session=call.session, turn_id=call.turn_id, call=seq, subject=f"before {call.tool_name}"
        )
        first = loose.record(start, replace(cause, dedupe=False)).checkpoint
        last = loose.record(end, replace(cause, phase="after", subject=f"after {call.tool_name}")).checkpoint
        uncaptured = [*(own.uncaptured if own else ()), *(Uncaptured(path, "watched") for path in lost)]
        store.calls.set_before(seq, first.seq, start.notes_digest, [])
        store.calls.end(seq, "interrupted" if call.status == "open" else call.status, last.seq, uncaptured, call.task)
        store.calls.widen(seq, call.started)
    if not workspace.is_loose:
        with workspace.store.transaction():
            workspace.store.calls.set_other_roots(call.seq, [*dict.fromkeys([*call.other_roots, loose.address])])
    index = SessionIndex(call.session)
    index.add_root(loose.address, index.turn(), stands_in_it=False)
    return store.calls.among([seq])[0]


def _state_before(loose: Workspace, named: CheckpointRow | None, copy: CheckpointRow | None, paths: list[str]) -> State:
    """Return the state of the checkpoint `named`, with these paths added as the copy has them."""
    store = loose.store
    notes, of_the_copy = (notes_of(store, checkpoint) if checkpoint else Notes() for checkpoint in (named, copy))
    wanted = {*paths, *(folder for path in paths for folder in parents(path))}
    entries = {path: entry for path in wanted if copy and (entry := store.trees.find(copy.tree, path))}
    # A folder that the copy lacks, and that is there now, may well have been there before.
    now = loose.scan(Scope(paths)).tree
    entries |= {path: entry for path in wanted - {*entries, *paths} if (entry := store.trees.find(now, path))}
    notes = replace(
        notes,
        scope=sorted({*notes.scope, *paths}),
        folder_access=of_the_copy.folder_access | notes.folder_access,
        file_access={path: access for path, access in of_the_copy.file_access.items() if nearest_covering(path, wanted)}
        | notes.file_access,
    )
    return State(
        store.trees.edit(named.tree if named else EMPTY, entries), notes, store.objects.put(notes.encode()), []
    )


def _add_call(workspace: Workspace, call: CallRow) -> int:
    store = workspace.pool.loose().store
    if call.turn_id and store.turns.latest_id(call.session) != call.turn_id:
        prompt = workspace.store.turns.prompt(call.session, call.turn_id)
        tracking.start_turn(store, call.session, call.turn_id, prompt, call.started)
    same = ("call_id", "subagent", "tool_name", "command", "paths", "runs", "fingerprint", "action", "agent_process")
    roots = [workspace.address, *call.other_roots]
    columns = encode_call(
        **{name: getattr(call, name) for name in same}, owns=None, touches=[], other_roots=roots, task=None
    )
    return store.calls.add(call.session, call.turn_id, columns)

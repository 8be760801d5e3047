"""A restore is on the disk before the journal calls it written."""

import os

from rollback_hooks.workspace.store.restores import Restores


def test_each_changed_folder_is_synced_first(repo, monkeypatch):
    repo.write({"deep/er/a": "a", "emptied/kept": "b"})
    repo.sh("git switch -qc team/side && git commit -q --allow-empty -m side && git switch -q main")
    commit, checkpoint = repo.sh("git rev-parse team/side"), repo.save()
    repo.sh("rm -r deep; echo x > emptied/new; echo x > src/lib.py")
    repo.sh("git branch -D team/side && git reflog expire --expire=now --all && git gc -q --prune=now")
    synced, synced_in_time, fsync, mark_as_written = set(), set(), os.fsync, Restores.mark_as_written

    def note_sync(descriptor):
        synced.add(os.fstat(descriptor).st_ino)
        fsync(descriptor)

    def note_journal(*arguments):
        synced_in_time.update(synced)
        mark_as_written(*arguments)

    monkeypatch.setattr(os, "fsync", note_sync)
    monkeypatch.setattr(Restores, "mark_as_written", note_journal)
    repo.revert(checkpoint, git=True)
    objects = f".git/objects/{commit[:2]}"
    paths = ["", "deep", "deep/er", "emptied", "src", objects, f"{objects}/{commit[2:]}", ".git/refs/heads/team"]
    assert [path for path in paths if (repo / path).stat().st_ino not in synced_in_time] == []

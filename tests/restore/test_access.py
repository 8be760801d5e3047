"""A restore gives nobody access that they lacked."""

import json
import os
import shutil
import subprocess

import pytest

from rollback_hooks.base.model.own_files import LOG
from rollback_hooks.workspace.scan import scanner
from rollback_hooks.workspace.scan.changes import notes_of
from tests.support import NOT_ROOT, Agent, Project

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to give files to other users and groups")

GUARDED = """
    mkdir shared inherits; echo key > group.conf; echo key > acl.conf; echo key > inherits/plain
    chown 7:33 group.conf; chmod 640 group.conf
    setfacl -m u:33:rw,g::-,o::- acl.conf
    chgrp 34 shared; chmod 2770 shared; echo key > shared/usual; echo key > shared/own; chgrp 35 shared/own
    setfacl -d -m u:36:rwx inherits; echo key > inherits/with-acl
"""
FILES = "group.conf acl.conf shared/usual shared/own inherits/plain inherits/with-acl"


def rights(folder, paths=f"{FILES} shared inherits"):
    """Return the owner, group, mode and ACLs of each path, as getfacl tells them."""
    return subprocess.run(["getfacl", "-n", *paths.split()], cwd=folder, check=True, capture_output=True).stdout


def turn(project, command):
    agent = Agent(project)
    agent.prompt()
    agent.bash(command)
    agent.stop()
    assert agent.ran.returncode == 0, agent.ran


def forget_access(project):
    """Make each checkpoint as release 0.2.0 would have."""
    with project.internals() as workspace, workspace.store.transaction():
        store = workspace.store
        for checkpoint in store.checkpoints.all():
            notes = json.loads(store.objects.read(checkpoint.notes))
            old = {key: notes[key] for key in notes.keys() - {"folder_access", "file_access", "root_mode"}}
            store.checkpoints.set_notes(checkpoint.seq, store.objects.put(json.dumps(old).encode()))


@pytest.fixture
def guarded(repo):
    repo.sh(GUARDED)
    return repo


@pytest.mark.parametrize(
    "command",
    [
        f"rm {FILES}",
        "rm -r group.conf acl.conf shared inherits",
        f"for f in {FILES}; do echo more >> $f; done",
        f"for f in {FILES}; do rm $f; echo other > $f; done",
    ],
)
def test_owner_group_and_acl_come_back(guarded, command):
    before = rights(guarded.root)
    turn(guarded, command)
    assert not guarded.store.undo_turn().skipped
    assert rights(guarded.root) == before


def test_redo_brings_them_back(repo):
    turn(repo, GUARDED)
    before = rights(repo.root)
    repo.store.undo_turn()
    assert not repo.store.redo().skipped
    assert rights(repo.root) == before


def test_export_keeps_them(guarded, tmp_path):
    guarded.root.chmod(0o700)
    assert not guarded.store.export_checkpoint(guarded.save(), tmp_path / "copy")
    assert rights(tmp_path / "copy", f"{FILES} shared .") == rights(guarded.root, f"{FILES} shared .")


def test_loose_files_keep_them(app, home):
    Project(home / "notes").sh(GUARDED)
    before = rights(home / "notes")
    turn(app, "rm -r ~/notes/shared ~/notes/inherits ~/notes/acl.conf ~/notes/group.conf")
    assert not app.store.undo_turn().skipped
    assert rights(home / "notes") == before


def test_a_removed_root_and_its_git_folder_keep_them(repo):
    repo.sh("chmod 750 . && chgrp 33 . && chgrp -R 34 .git && find .git -type d -exec chmod 2770 {} +")
    paths = ". .git .git/HEAD .git/refs/heads"
    before, checkpoint = rights(repo.root, paths), repo.save()
    shutil.rmtree(repo.root)
    assert not repo.revert(checkpoint, git=True).skipped
    assert rights(repo.root, paths) == before


@pytest.mark.parametrize("is_revoked_first", [True, False])
def test_a_right_that_was_revoked_stays_revoked(guarded, is_revoked_first):
    revoke = "chgrp 0 group.conf; setfacl -n -x u:33 acl.conf"
    guarded.save()
    guarded.sh(revoke if is_revoked_first else "true")
    turn(guarded, "echo more | tee -a group.conf acl.conf")
    guarded.sh(revoke)
    revoked = rights(guarded.root)
    guarded.store.undo_turn()
    assert (guarded.read("acl.conf"), rights(guarded.root)) == ("key\n", revoked)


def test_a_change_of_access_alone_gets_past_the_stat_cache(guarded, monkeypatch):
    monkeypatch.setattr(scanner, "is_recent", lambda *_: False)
    guarded.save()
    guarded.sh("chgrp 37 shared shared/usual; setfacl -k inherits")
    guarded.reopen()
    before, checkpoint = rights(guarded.root), guarded.save()
    guarded.sh("rm -r shared inherits")
    guarded.revert(checkpoint)
    assert rights(guarded.root) == before


def test_a_user_who_may_not_set_them_gets_narrower_files_and_is_told(repo):
    repo.sh("""
        mkdir team; echo key | tee group.conf acl.conf public team/a
        chgrp 33 group.conf public team; chmod 640 group.conf; chmod 2775 team; setfacl -m u:33:rw,g::-,o::- acl.conf
    """)
    turn(repo, "rm -r group.conf acl.conf public team")
    result = repo.json("undo", "--turn", "--yes", prefix=NOT_ROOT, code=3)
    assert {skipped["path"]: skipped["reason"] for skipped in result["skipped"]} == dict.fromkeys(
        ["acl.conf", "group.conf", "team"], "narrowed"
    )
    assert "0600 instead of 0640" in result["skipped"][1]["detail"] and "group.conf" in result["changed"]
    assert repo.sh("stat -c %a acl.conf group.conf public team").split() == ["600", "600", "644", "755"]
    repo.run("redo", "--yes", prefix=NOT_ROOT)
    assert not (repo / "group.conf").exists()


def test_an_old_checkpoint_of_an_ordinary_project_comes_back_whole(repo):
    repo.sh("chmod 660 app.py; chmod 2770 src")
    before, checkpoint = repo.state(), repo.save()
    forget_access(repo)
    repo.sh("rm -r app.py src")
    assert not repo.revert(checkpoint).skipped
    assert repo.state() == before


def test_an_old_checkpoint_keeps_what_is_there_and_narrows_what_it_cannot_know(guarded):
    before, checkpoint = rights(guarded.root, "acl.conf"), guarded.save()
    forget_access(guarded)
    guarded.sh("echo more >> acl.conf; rm group.conf")
    assert [skipped.path for skipped in guarded.revert(checkpoint).skipped] == ["group.conf"]
    assert (rights(guarded.root, "acl.conf"), guarded.sh("stat -c %a group.conf")) == (before, "600")


def test_a_project_that_has_changed_hands_comes_back_to_its_new_owner(project):
    project.write({"src/a": "a"})
    checkpoint = project.save()
    project.sh("rm -r src; chown -R 7:8 .")
    project.revert(checkpoint)
    assert project.sh("stat -c %u:%g src src/a").split() == ["7:8", "7:8"]


def test_the_notes_do_not_grow_with_the_number_of_files(project):
    project.write({f"var/{folder}/{name}": "" for folder in range(5) for name in range(5)})
    project.sh("setfacl -R -m u:33:rwX var")
    project.save()
    with project.internals() as workspace:
        notes = notes_of(workspace.store, workspace.store.checkpoints.latest())
    assert list(notes.folder_access) == ["", "var"] and len(notes.file_access) <= 6


def test_state_restore_keeps_them_or_says_so(project, tmp_path):
    project.sh(GUARDED)
    before, state = rights(project.root), ("--ops-state", tmp_path / "state")
    project.run("state", "init", *state)
    saved = project.json("state", "checkpoint", "--profile", "none", "--path", project.root, *state)["id"]
    project.sh("rm -r shared acl.conf inherits/plain; echo more >> group.conf")
    project.run("state", "restore", saved, "--yes-restore", *state)
    assert rights(project.root) == before
    project.sh("rm -r *")
    done = project.run("state", "restore", saved, "--yes-restore", *state, prefix=NOT_ROOT, code=3)
    assert "0600 instead of 0640" in done.stdout and project.sh("stat -c %a group.conf") == "600"


def test_the_log_keeps_them(repo):
    repo.store.initialize()
    repo.sh(f"chgrp 33 {LOG}; setfacl -m u:34:rw,g::- {LOG}")
    before, checkpoint = rights(repo.root, LOG), repo.save()
    repo.write({"app.py": "broken"})
    assert repo.revert(checkpoint).regression
    assert rights(repo.root, LOG) == before

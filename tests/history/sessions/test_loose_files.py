"""Files in no workspace are saved before a call that names them."""

import os
import sqlite3
import time

import pytest

from rollback_hooks import ConflictError
from tests.support import NOT_ROOT, Agent, describe, live_database, question, rows_in, user_settings

LOSSES = [
    "echo x > ~/.zshrc",
    "rm -rf ~/notes",
    "cd ~/notes && find . -name '*.txt' -delete",
    "echo x > link",
    "rm -r folder-link/*",
    "ln -sf /nowhere ~/.zshrc",
    "ln -s ~/.zshrc new-link && echo x > new-link",
    "mv ~/.zshrc ~/gone && rm ~/gone",
    "echo 1 > ~/new; echo 2 >> ~/new; rm ~/notes/a.txt; echo 3 > ~/notes/a.txt",
]
DAMAGE = [
    *LOSSES,
    "sed -i s/precious/x/ ~/.zshrc; chmod 777 ~/.zshrc",
    "mv ~/notes ~/old",
    "mv ~/.zshrc here",
    "mkdir -p ~/.config/tool && echo x > ~/.config/tool/rc",
    "git config --global user.name Other",
    "cp -r ~/notes/. ~",
    "grep -rl a ~/notes | xargs sed -i s/a/x/",
]


@pytest.mark.parametrize("command", DAMAGE)
def test_one_undo_brings_them_back_and_one_redo_takes_them_again(app, home, command):
    app.sh("ln -s ~/.zshrc link; ln -s ~/notes folder-link")
    before, agent = describe(home), Agent(app)
    agent.prompt()
    agent.bash(command)
    assert (agent.said, bool(agent.said_after)) == ({}, command in LOSSES)
    after = describe(home)
    assert after != before
    assert not app.store.undo_turn().skipped
    assert describe(home) == before
    assert not app.store.redo().skipped
    assert describe(home) == after


def test_what_others_did_to_them_stays(app, home):
    agent = Agent(app)
    agent.prompt()
    agent.bash("mkdir ~/made; echo x > ~/made/x")
    (home / ".zshrc").write_text("1\n2\n3\n4\n5\n")
    with agent.calling("Write", {"file_path": str(home / ".zshrc"), "content": ""}):
        app.sh("sed -i s/1/bad/ ~/.zshrc; echo mine > ~/beside")
    app.sh("echo mine >> ~/.zshrc; echo mine > ~/made/mine")
    result = app.store.undo_turn()
    assert (result.changed, result.skipped) == ([str(home / ".zshrc"), str(home / "made/x")], [])
    assert app.sh("cat ~/.zshrc ~/beside ~/made/*").split() == [*"12345", "mine", "mine", "mine"]


def test_a_conflict_in_one_place_changes_nothing_anywhere(app, lib, home):
    agent = Agent(app)
    agent.prompt()
    agent.bash("echo x | tee app.py ../lib/app.py ~/.zshrc")
    (home / ".zshrc").write_text("mine\n")
    before = describe(home)
    with pytest.raises(ConflictError, match=r"~/\.zshrc"):
        app.store.undo_turn()
    assert describe(home) == before


def test_their_content_is_in_neither_the_workspace_s_store_nor_its_report(app, home):
    agent = Agent(app)
    agent.prompt()
    agent.bash("echo hunter2 > ~/.zshrc; echo x > app.py")
    app.store.undo_turn()
    app.run("report", "-o", home / "report.html")
    assert [word for word in ("hunter2", "precious") if word in (home / "report.html").read_text()] == []
    assert "`~/.zshrc`" in app.log
    app.reopen()
    assert not any(b"hunter2" in path.read_bytes() for path in app.store.path.glob("store.sqlite*"))
    with app.internals() as workspace:
        objects = workspace.store.objects
        assert not any(b"precious" in objects.read(digest) for digest in objects.all_digests())


def test_history_revert_status_and_purge_know_them(app, home):
    agent, path = Agent(app), home / ".zshrc"
    for text in ("one", "two"):
        agent.prompt(text)
        agent.bash(f"echo {text} > ~/.zshrc")
        agent.bash(f"touch ~/{text}")
    versions = app.json("history", path)
    assert [(each["change"], each["prompt"]) for each in versions] == [
        ("modified", "two"),
        ("modified", "one"),
        ("added", None),
    ]
    assert app.json("revert", versions[2]["checkpoint_id"], path, "--yes", cwd=home)["changed"] == [str(path)]
    assert (path.read_text(), app.json("history", path)[0]["restore"] is not None) == ("precious\n", True)
    assert "did not save" in app.run("revert", versions[2]["checkpoint_id"], home / "one", "--yes", code=1).stderr
    assert [each["protected"] for each in app.json("status", path, "/tmp/x")["paths"]] == [True, False]
    assert app.json("purge", path, "--yes")["versions"] == 3
    assert app.json("history", path) == []


def test_scratch_caches_and_what_is_left_alone_are_not_saved(app, home, tmp_path):
    user_settings('leave_alone = ["~/notes"]\n[loose]\nmax_files = 1')
    app.sh(
        f"mkdir -p ~/.cache/x ~/t/node_modules {tmp_path}/scratch; cd ~; touch .cache/x/a .cache/x/b t/node_modules/a"
    )
    agent = Agent(app)
    agent.bash(f"rm -r ~/notes ~/.cache/x ~/t/node_modules {tmp_path}/scratch")
    result = app.store.undo_call(dry_run=True)
    assert (agent.said, result.changed, [each.path for each in result.lost]) == ({}, [], [f"{home}/t/node_modules"])


def test_retention_ends_their_history_from_any_workspace(app, home):
    Agent(app).bash("rm ~/.zshrc")
    user_settings('[retention]\nmax_age = "0.1s"')
    time.sleep(0.2)
    app.write({"new": ""})
    app.run("checkpoint")
    assert "no call has saved it" in app.run("history", home / ".zshrc", code=2).stderr


def test_a_database_is_saved_whole_and_comes_back_while_its_owner_runs(app, home):
    agent = Agent(app)
    with live_database(home / "data.db"):
        agent.prompt()
        with agent.calling("Bash", {"command": "sqlite3 ~/data.db 'delete from t'"}):
            (database := sqlite3.connect(home / "data.db")).executescript("delete from t")
            database.close()
        inode = (home / "data.db").stat().st_ino
        assert not app.store.undo_turn().skipped
        assert (rows_in(home / "data.db"), (home / "data.db").stat().st_ino) == (100, inode)


def test_they_come_back_below_a_folder_that_cannot_be_listed(app, home):
    agent = Agent(app)
    agent.bash("rm ~/notes/deep/b.txt")
    os.chmod(home / "notes", 0o311)
    app.run("undo", "--call", "--yes", prefix=NOT_ROOT)
    assert ((home / "notes/deep/b.txt").read_text(), (home / "notes").stat().st_mode & 0o777) == ("b\n", 0o311)


def test_a_repository_that_a_call_makes_stays_and_is_named(app, home):
    agent = Agent(app)
    agent.bash("git clone -q . ~/clone; rm app.py")
    result = app.store.undo_call()
    assert (result.changed, result.warnings) == (["app.py"], ["This call made the repository ~/clone, which stays."])


def test_a_file_that_git_restores_from_a_repository_of_dotfiles_is_saved(app, home):
    git = "git --git-dir=$HOME/.dots --work-tree=$HOME"
    app.sh(f"git init -q --bare ~/.dots; {git} add ~/.zshrc; {git} commit -qm first; echo wip > ~/.zshrc")
    agent = Agent(app)
    agent.bash(f"{git} checkout -- ~/.zshrc")
    assert app.store.undo_call(dry_run=True).changed == [str(home / ".zshrc")]
    agent.begin("Bash", {"command": f"{git} reset --hard"})
    assert "uncommitted changes in ~" in question(agent.said)


@pytest.mark.parametrize("folder", ["notes", "new"])
def test_a_folder_that_becomes_a_repository_in_mid_turn_blocks_nothing(app, home, folder):
    agent = Agent(app)
    agent.prompt()
    for command in ("rm app.py; mkdir -p ~/{0}; echo 1 > ~/{0}/a.txt", "git init -q ~/{0}", "echo 3 > ~/{0}/a.txt"):
        agent.bash(command.format(folder))
    assert not app.store.undo_turn().skipped
    assert ((app / "app.py").exists(), (home / "notes/a.txt").read_text()) == (True, "a\n")


def test_purge_follows_a_link_and_leaves_no_trace(app, home, tmp_path):
    app.sh("ln -s notes/a.txt ~/.token")
    agent = Agent(app)
    agent.bash("echo ghp_0123456789secret > ~/.token")
    app.reopen()
    assert app.json("purge", home / ".token", "--yes")["versions"] == 2
    assert [path for path in tmp_path.glob("data/**/*") if path.is_file() and b"9secret" in path.read_bytes()] == []


def test_status_does_not_call_a_loose_fifo_protected(app, home):
    os.mkfifo(home / "pipe")
    assert [each["protected"] for each in app.json("status", home / "pipe")["paths"]] == [False]

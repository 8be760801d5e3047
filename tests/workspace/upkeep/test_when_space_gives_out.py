"""A store at its quota, on a full disk, locked, emptied or damaged."""

import os
import subprocess
import time
from pathlib import Path

import pytest

from rollback_hooks import Store
from rollback_hooks.base.system.files import locked
from rollback_hooks.hooks.service import client
from tests.support import COMMAND, Agent, InstalledAgent, user_settings, wait_for


def test_old_versions_of_a_large_ignored_file_go_before_any_source_and_it_is_named_once(repo):
    user_settings('retention.max_size = "8 MiB"')
    before, said = repo.state(), []
    first = repo.save()
    for number in range(10):
        repo.write({"data/big": (last := os.urandom(2 << 20)), "app.py": str(number)})
        repo.save()
        said += repo.store.take_warnings()
    assert (repo.store.checkpoint_count(), repo.store.store_size() < 9 << 20, repo.store.verify().ok) == (
        11,
        True,
        True,
    )
    assert ['"/data/big" to `exclude`' in each for each in said] == [True]
    second = repo.store.list_checkpoints()[-2].id
    assert [(each.path, each.reason) for each in repo.revert(second).skipped] == [("data/big", "given-up")]
    assert (repo / "data/big").read_bytes() == last
    repo.revert(first, clean=True)
    assert repo.state() == before


def test_a_data_file_that_git_does_not_ignore_gives_way_too_and_the_advice_works(repo):
    user_settings('retention.max_size = "8 MiB"')
    said = []
    for number in range(10):
        repo.write({"my [1].bin": os.urandom(2 << 20), "app.py": str(number)})
        repo.save()
        said += repo.store.take_warnings()
    assert (repo.store.checkpoint_count(), len(said)) == (10, 1)
    repo.settings(f"capture.exclude = [{said[0].partition(', add ')[2].partition(' to `')[0]}]")
    assert "my [1].bin" not in repo.files(repo.save())


def on_a_small_disk(repo, script):
    """The project and the data folder lie on 40 MB of their own."""
    start = f"""mkdir ../disk; mount -t tmpfs -o size=40m none ../disk; cp -r . ../disk/project; cd ../disk/project
    export ROLLBACK_HOOKS_HOME=$PWD/../data PATH={Path(COMMAND).parent}:$PATH
    fill() {{ cat /dev/urandom > $1 2>/dev/null || true; }}"""
    command = ["unshare", "--mount", "--map-root-user", "sh", "-ec", f"{start}\n{script}"]
    done = subprocess.run(command, cwd=repo.root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_on_a_full_disk_a_named_path_comes_back_and_the_file_that_filled_it_is_named(repo):
    said = on_a_small_disk(
        repo,
        """rollback-hooks checkpoint good; echo bad > app.py; fill runaway.bin
        rollback-hooks revert good app.py --yes; cat app.py; rollback-hooks status""",
    )
    assert ("print('hello')" in said, "runaway.bin" in said) == (True, True)


def test_with_the_reserve_spent_the_error_still_names_that_file(repo):
    said = on_a_small_disk(
        repo,
        """rollback-hooks checkpoint good; echo bad > app.py; rm ../data/reserve; fill runaway.bin
        ! rollback-hooks restore app.py --yes 2>&1""",
    )
    assert "runaway.bin" in said


def test_on_a_full_disk_prune_and_gc_free_space(repo):
    said = on_a_small_disk(
        repo,
        """for n in 1 2 3 4 5; do head -c 4M /dev/urandom > big; rollback-hooks checkpoint; done; fill ../other
        rollback-hooks prune --keep-last 1 --yes; rollback-hooks gc; df -k --output=avail .""",
    )
    assert int(said.split()[-1]) > 12_000


def test_the_service_leaves_no_more_in_the_wal_than_a_full_disk_could_take_in(repo, service):
    agent = InstalledAgent(repo)
    agent.bash("true")
    wait_for(lambda: client.pid_of(repo.root))
    for _ in range(5):
        agent.bash("head -c 4M /dev/urandom > big")
    assert (repo.store.path / "store.sqlite-wal").stat().st_size < 10 << 20


def test_a_command_says_who_holds_the_lock_and_run_does_not_wait_for_it(repo):
    user_settings('deadline = "0.3s"')
    repo.save()
    with locked(repo.store.path):
        done = repo.run("run", "--", "echo", "ran")
        assert (done.stdout, "not protected" in done.stderr) == ("ran\n", True)
        waiting = subprocess.Popen([COMMAND, "checkpoint"], cwd=repo.root, stderr=subprocess.PIPE, text=True)
        assert f"The process {os.getpid()}" in waiting.stderr.readline()
    assert (waiting.communicate()[1], waiting.returncode) == ("", 0)


@pytest.mark.parametrize("damage", [": > store.sqlite", "rm store.sqlite", "rm -r $PWD"])
def test_a_store_that_was_emptied_or_deleted_is_reported_once(repo, damage):
    repo.save()
    repo.reopen()
    repo.sh(f"cd {repo.store.path}; {damage}")
    (agent := Agent(repo)).bash("true")
    assert "Its checkpoints are gone" in agent.said["systemMessage"]
    agent.bash("true")
    assert agent.said == {}


def test_the_wal_of_a_deleted_store_is_kept_until_a_purge(repo):
    repo.save()
    folder = repo.store.path
    wal = (folder / "store.sqlite-wal").read_bytes()
    (folder / "store.sqlite").unlink()
    repo.run("checkpoint")
    assert [each.read_bytes() for each in folder.glob("*.stale-*")] == [wal]
    repo.run("purge", "app.py", "--yes")
    assert list(folder.glob("*.stale-*")) == []


def test_a_store_that_is_emptied_under_its_service_is_reported_and_begun_anew(repo, service):
    agent = InstalledAgent(repo)
    agent.bash("head -c 1M /dev/urandom > big")
    wait_for(lambda: client.pid_of(repo.root))
    agent.bash("touch more")
    time.sleep(1.5)
    repo.sh(f": > {repo.store.path}/store.sqlite")
    agent.bash("rm app.py")
    assert "Its checkpoints are gone" in agent.said["systemMessage"]
    repo.run("daemon", "stop")
    repo.run("undo", "--turn", "--yes")
    assert (repo / "app.py").exists()


def test_a_service_ends_with_its_store(repo, service):
    InstalledAgent(repo).bash("true")
    wait_for(lambda: client.pid_of(repo.root))
    repo.sh(f"mv {repo.store.path} ../gone")
    wait_for(lambda: not client.pid_of(repo.root))


@pytest.mark.parametrize("where", [0.3, 0.6, 0.9])
def test_a_damaged_store_is_salvaged_and_left_as_it_is(repo, where):
    contents = {f"file{number}": os.urandom(50_000) for number in range(30)}
    for name, content in contents.items():
        repo.write({name: content})
        repo.save()
    database = repo.store.path / "store.sqlite"
    repo.reopen()
    with open(database, "r+b") as file:
        file.seek(int(database.stat().st_size * where) // 4096 * 4096)
        file.write(bytes(3 * 4096))
    repo.run("verify", code=1)
    damaged = database.read_bytes()
    made = repo.json("verify", "--salvage")
    with Store(repo.root, made["store"]) as store:
        assert (store.verify().ok, database.read_bytes()) == (True, damaged)
        repo.sh("rm file*")
        # Where the damage hits the table of checkpoints, all the files have to be in lost+found.
        for newest in store.list_checkpoints(limit=1):
            store.restore_checkpoint(newest.id)
    found = [*repo.root.glob("file*"), *Path(made["store"]).glob("lost+found/*/file*")]
    assert len({path.name for path in found}) > 24
    assert all(path.read_bytes() == contents[path.name] for path in found)

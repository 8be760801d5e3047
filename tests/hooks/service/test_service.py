"""The resident service, through the installed hook."""

import fcntl
import json
import os
import shlex
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager

import pytest

from rollback_hooks import RollbackError
from rollback_hooks.base.system.files import is_running
from rollback_hooks.hooks.service import address, client
from rollback_hooks.hooks.service.workers import Worker
from rollback_hooks.library.registry import Registry
from tests.support import CHECKOUT, EXPLAINED, SANDBOX, Agent, InstalledAgent, Project, user_settings, wait_for

pytestmark = pytest.mark.usefixtures("service")


@pytest.fixture
def agent(repo):
    agent = InstalledAgent(repo)
    agent.send("SessionStart", source="startup")
    assert client.status(repo.root)["responding"]
    return agent


def pid(project):
    return client.pid_of(project.root)


def during(project):
    return [checkpoint for checkpoint in project.store.list_checkpoints() if checkpoint.phase == "during"]


@contextmanager
def watched_until_idle(project):
    """Watch the project during the block, and then wait until no mid-run checkpoint is due or under way.

    A service gives no sign when it decides against a checkpoint, so this runs a service's worker in our own process.
    """
    worker = Worker(project.root, None, Registry())

    def is_idle():
        if worker.watcher._read():
            worker._changed()
        return worker._debounce.due is None

    worker.start()
    try:
        worker.submit(worker._scan_everything).result(30)
        yield
        # The question runs on the worker's thread, so it is never answered in the middle of a checkpoint.
        wait_for(lambda: worker.submit(is_idle).result(30))
    finally:
        worker.stop()


def test_the_first_event_starts_it_and_it_takes_the_first_checkpoint(repo, agent):
    status = repo.json("daemon", "status")
    assert (status["running"], is_running(status["pid"])) == (True, True)
    (first,) = wait_for(repo.store.list_checkpoints)
    agent.write("new", "x")
    assert [(saved.source, saved.phase) for saved in repo.store.list_checkpoints()] == [
        ("hook", "after"),
        ("hook", "before"),
    ]
    assert repo.store.list_checkpoints()[-1].id == first.id
    assert pid(repo) == status["pid"]
    repo.run("daemon", "stop")
    assert repo.json("daemon", "status").items() >= {"running": False, "pid": None}.items()


def test_the_shim_imports_next_to_nothing(repo, agent):
    def imports(command, **options):
        done = subprocess.run([command[0], "-X", "importtime", *command[1:]], capture_output=True, text=True, **options)
        return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}

    (repo / "src/deep").mkdir()
    event = json.dumps(agent.payload("PreToolUse", tool_name="Bash", tool_use_id="1"))
    command = shlex.split(agent.command[-1].removeprefix("{").removesuffix(" || exit 1; }"))
    bare = imports([command[0], "-I", "-S", "-c", "pass"])
    assert imports(command, input=event, cwd=repo / "src/deep") - bare == {"rollback_shim", "_socket"}
    assert repo.store.list_checkpoints()[0].call_id == "1"


@pytest.mark.parametrize("moved_by", ["ROLLBACK_HOOKS_HOME", "XDG_DATA_HOME", None])
def test_the_shim_and_the_package_agree_on_the_address(repo, tmp_path, monkeypatch, moved_by):
    monkeypatch.delenv("ROLLBACK_HOOKS_HOME")
    if moved_by:
        monkeypatch.setenv(moved_by, str(tmp_path / "moved"))
    address.pointer(repo.root).parent.mkdir(parents=True)
    address.pointer(repo.root).symlink_to(repo / "app.py")
    code = "import rollback_shim as s, os; print(s.find_socket(os.getcwdb()).decode())"
    environment = os.environ | {"PYTHONPATH": str(CHECKOUT / "adapters")}
    found = subprocess.check_output([client.sys.executable, "-c", code], cwd=repo / "src", env=environment, text=True)
    assert found.strip() == str(repo / "app.py")


def test_the_socket_is_private_and_works_under_long_paths(tmp_path, monkeypatch):
    monkeypatch.setenv("ROLLBACK_HOOKS_HOME", str(tmp_path / ("h" * 200)))
    with Project(tmp_path / ("a" * 200) / ("b" * 200)) as project:
        assert project.json("daemon", "start")["responding"]
        socket = address.pointer(project.root).resolve()
        assert (socket.stat().st_mode & 0o077, socket.parent.stat().st_mode & 0o077) == (0, 0)
        project.run("daemon", "stop", "--all")
        assert not socket.parent.exists()


def test_many_hooks_at_once_start_one_service(repo):
    command = InstalledAgent(repo).command
    hooks = [subprocess.Popen(command, stdin=subprocess.PIPE, cwd=repo.root, text=True) for _ in range(4)]
    for number, hook in enumerate(hooks):
        hook.stdin.write(
            json.dumps({"hook_event_name": "PreToolUse", "cwd": str(repo.root), "tool_use_id": f"{number}"})
        )
        hook.stdin.close()
    assert [hook.wait() for hook in hooks] == [0] * 4
    assert wait_for(client.all_served) == [repo.root]
    with repo.database() as database:
        assert database.execute("SELECT count(*) FROM calls").fetchone() == (4,)


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_a_dead_or_hung_service_costs_no_checkpoint_and_is_replaced(repo, agent, fate):
    old = pid(repo)
    os.kill(old, fate)
    agent.write("new", "x")
    assert agent.said == agent.said_after == {}
    assert "new" in repo.files()
    assert wait_for(lambda: pid(repo)) != old


def test_changed_settings_replace_it_at_once(repo, agent):
    old = pid(repo)
    repo.settings('[capture]\nexclude = ["secret"]')
    agent.write("secret", "x")
    assert "secret" not in repo.files()
    assert wait_for(lambda: pid(repo)) != old


def test_another_installation_replaces_it(repo, agent):
    assert client.ask(repo.root, {"do": "hook", "host": "claude-code", "python": "/other/bin/python"}, b"{}") is None
    assert pid(repo) is None


def test_a_deleted_store_is_not_written_into_the_void(repo, agent):
    agent.write("a", "")
    repo.reopen()
    shutil.rmtree(repo.store.path)
    agent.write("b", "")
    assert "b" in repo.files()


def test_one_whose_address_was_deleted_gives_way_to_its_successor(repo, agent):
    agent.write("a", "")
    old = wait_for(lambda: pid(repo))
    shutil.rmtree(address.pointer(repo.root).parent)
    agent.write("b", "")
    new = wait_for(lambda: pid(repo))
    wait_for(lambda: "rollback_hooks" not in repo.sh(f"ps -o args= -p {old} || true"))
    assert pid(repo) == new != old


def test_it_leaves_when_idle(repo):
    user_settings('[watch]\nidle_timeout = "3s"')
    assert repo.json("daemon", "start")["responding"]
    wait_for(lambda: pid(repo) is None)
    assert not address.pointer(repo.root).is_symlink()


def test_another_workspaces_event_is_passed_on(repo, agent):
    repo.sh("git worktree add -q inner")
    agent.cwd = repo / "inner"
    agent.bash("touch made")
    with Project(repo / "inner") as inner:
        assert "made" in inner.files()
    assert all(checkpoint.source == "watch" for checkpoint in repo.store.list_checkpoints())


@pytest.mark.parametrize("scan", ["auto", "full"])
def test_a_file_that_lives_for_three_seconds_inside_a_command_comes_back(repo, scan):
    repo.settings(f'[watch]\nscan = "{scan}"')
    agent = InstalledAgent(repo)
    agent.prompt()
    call_id = agent.bash("echo brief > brief; sleep 3; rm brief")
    (checkpoint,) = [saved for saved in during(repo) if "brief" in repo.files(saved.id)]
    assert (checkpoint.source, checkpoint.call_id, checkpoint.tool_name) == ("watch", call_id, "Bash")
    repo.revert(checkpoint.id)
    assert repo.read("brief") == "brief\n"


def test_what_a_command_wrote_before_the_service_was_up_gets_a_mid_run_checkpoint(repo):
    call = Agent(repo).begin("Bash", {"command": "build"})
    repo.write({"early": ""})
    repo.run("daemon", "start")
    (checkpoint,) = wait_for(lambda: during(repo))
    assert (checkpoint.call_id, "early" in repo.files(checkpoint.id)) == (call["tool_use_id"], True)


def test_what_a_person_wrote_before_a_turn_gets_no_mid_run_checkpoint(repo):
    repo.save()
    repo.write({"by hand": ""})
    Agent(repo).prompt()
    with watched_until_idle(repo):
        repo.run("daemon", "start")
    assert during(repo) == []


@pytest.mark.parametrize("command_has_returned", [False, True])
def test_another_agent_s_prompt_does_not_cancel_a_mid_run_checkpoint(repo, command_has_returned):
    repo.settings('[watch]\ndebounce = "2s"')
    first, second = InstalledAgent(repo), InstalledAgent(repo, "second")
    first.prompt()
    assert client.status(repo.root)["responding"]
    call = first.begin("Bash", {"command": "build"})
    if command_has_returned:
        first.send("PostToolUse", **call)
    repo.write({"brief": ""})
    second.prompt()
    wait_for(lambda: "brief" in repo.files())


def test_constant_writing_neither_starves_nor_floods(repo):
    repo.settings('[watch]\ninterval = "0.5s"')
    agent = InstalledAgent(repo)
    agent.begin("Bash", {"command": "build"})
    started = time.monotonic()
    wait_for(lambda: repo.write({"counter": str(time.time())}) or len(during(repo)) >= 3)
    assert len(during(repo)) <= (time.monotonic() - started) / 0.5 + 1


def test_a_background_command_is_followed_after_the_turn_but_a_person_alone_is_not(repo, agent):
    agent.prompt()
    call = agent.begin("Bash", {"command": "serve", "run_in_background": True})
    agent.send("PostToolUse", **call, tool_response={"backgroundTaskId": "b1"})
    agent.stop(background_tasks=[{"id": "b1"}])
    repo.write({"late": ""})
    assert wait_for(lambda: during(repo))[0].call_id == call["tool_use_id"]
    agent.stop(background_tasks=[])
    with watched_until_idle(repo):
        repo.write({"by hand": ""})
    assert "by hand" not in repo.files()


def test_our_reads_restores_and_markers_trigger_nothing_and_leave_nothing(repo, agent):
    agent.prompt()
    before, folder_time = repo.state(), repo.root.stat().st_mtime_ns
    agent.write("app.py", "wrecked")
    assert repo.root.stat().st_mtime_ns == folder_time
    with watched_until_idle(repo):
        repo.revert(repo.store.list_checkpoints()[-1].id, explanation=EXPLAINED)
        count = len(repo.store.list_checkpoints())
    assert len(repo.store.list_checkpoints()) == count
    assert repo.state() == before


def test_a_call_that_cannot_wait_runs_with_a_warning(repo, agent):
    user_settings('deadline = "0.5s"')
    agent.prompt()
    with repo.internals() as workspace, workspace.store.lock():
        agent.begin("Bash", {"command": "true"})
    assert list(agent.said) == ["systemMessage"]
    assert "not protected" in agent.said["systemMessage"]


def test_stop_asks_the_service_where_it_cannot_see_it(repo, agent):
    assert pid(repo)
    repo.run("daemon", "stop", prefix=SANDBOX)
    assert pid(repo) is None


def test_stop_never_signals_a_process_that_only_has_the_recorded_pid(repo):
    address.lock_file(repo.root).parent.mkdir(parents=True)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander, open(address.lock_file(repo.root), "w") as lock:
        # As a service in another container leaves it.
        fcntl.flock(lock, fcntl.LOCK_EX)
        print(bystander.pid, repo.root, sep="\n", end="", file=lock, flush=True)
        with pytest.raises(RollbackError, match="cannot be stopped from here"):
            client.stop(repo.root)
        assert bystander.poll() is None

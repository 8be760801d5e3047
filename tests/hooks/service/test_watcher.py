"""The watcher's checkpoint equals a full scan's, whatever the kernel fails to say."""

import ctypes
import errno
import mmap
import os
import random
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from watchdog.events import EventsLostEvent
from watchdog.observers.api import BaseObserver

from rollback_hooks.base.model.events import Event
from rollback_hooks.base.system.platforms import platform
from rollback_hooks.history.recording import begin_call
from rollback_hooks.history.sessions.root_event import RootEvent
from rollback_hooks.hooks.service.workers import Worker
from rollback_hooks.library.registry import Registry
from rollback_hooks.shell.reading import read_command
from rollback_hooks.workspace.scan import read, scanner
from tests.support import Agent, user_settings, wait_for

only_inotify = pytest.mark.parametrize("events", ["auto"] * (sys.platform == "linux"), indirect=True)
only_the_observer = pytest.mark.parametrize("events", ["observer"], indirect=True)


class RecordingWorker(Worker):
    def __init__(self, root):
        super().__init__(root, None, Registry())
        self.hints = []
        take = self.watcher.take
        self.watcher.take = lambda: self.hints.append(take()) or self.hints[-1]


class Watched:
    """A watched workspace, and a peer that scans all of the same folder."""

    def __init__(self, project, peer):
        self.worker = RecordingWorker(project.root)
        self.watcher, self.hints, self.peer = self.worker.watcher, self.worker.hints, peer
        self.worker.start()
        assert self.agrees()

    def agrees(self):
        ours, theirs = self.worker.submit(self.worker.store.core.scan).result(), self.peer.scan()
        return (ours.tree, ours.notes, ours.git) == (theirs.tree, theirs.notes, theirs.git)


@pytest.fixture(params=["auto", "observer"] if sys.platform == "linux" else ["observer"])
def events(request):
    user_settings(f'[watch]\nscan = "{request.param}"')


@pytest.fixture
def watched(repo, tmp_path, events):
    with repo.internals(tmp_path / "peer") as peer:
        made = Watched(repo, peer)
        yield made
        made.worker.stop()


def test_only_the_reported_paths_are_looked_at(repo, watched):
    def one_edit():
        repo.write({"src/lib.py": str(time.time())})
        assert watched.agrees()
        return watched.hints[-1] == {"src/lib.py"}

    wait_for(one_edit)


@pytest.mark.parametrize(
    "steps",
    [
        ["mkdir -p a/b/c; echo 1 > a/b/c/f", "echo 2 > a/b/c/f"],
        ["mv src ..; echo 1 > after", "mkdir src; echo 1 > src/f", "echo 2 > ../src/lib.py; echo 2 > src/f"],
        ["mkdir -p ../in/x; echo 1 > ../in/x/f; mv ../in .", "echo 2 > in/x/f"],
        ["mkdir src/x; mv src moved", "echo 1 > moved/x/f"],
        ["echo 1 > ../far; ln ../far near", "echo 22 > ../far"],
        ["ln app.py src/twin", "echo 22 > src/twin"],
        ["mkdir dist; echo 1 > dist/f", "echo dist >> .gitignore", "git add -f dist", "git rm -rq --cached dist"],
        ["mkdir env; echo 1 > env/f", "touch env/pyvenv.cfg", "rm env/pyvenv.cfg"],
        ["mkdir -p api/bin; touch api/pyvenv.cfg api/bin/x", "echo 1 > api/main.py", "rm api/main.py", "mkdir api/src"],
        ["echo 1 > a.log", "mkdir -p .git/info; echo '*.log' > .git/info/exclude", "rm -rf .git", "git init -q"],
        ["mkdir -p n/node_modules; touch n/node_modules/f", "git init -q n", "git -C n add ."],
        ["cd ..; rm -rf project; mkdir project; echo 1 > project/f", "echo 2 > f", "echo 3 > f"],
        ["git commit -q --allow-empty -m two", "git branch a/b", "git pack-refs --all", "git branch -qD a/b"],
        ["echo 2 > app.py; git add app.py", "git stash -q", "git gc -q", "git config a.b c"],
        ["git worktree add -q ../linked", "git -C ../linked commit -q --allow-empty -m theirs"],
        ["mkdir -p a/in b; echo 1 > a/in/f", "mv a c; mv b a; mv c b", "echo 2 > b/in/f; echo 3 > a/g"],
        ["mkdir src/deep", "mv src node_modules", "mv node_modules back", "echo 1 > back/deep/f"],
        ["git branch a/b/c", "git commit -q --allow-empty -m two", "git update-ref refs/heads/a/b/c HEAD"],
        ["cd ..; mv project old; cp -r old project", "echo 2 > app.py"],
    ],
    ids=lambda steps: steps[0],
)
def test_blind_spots(repo, watched, steps):
    for step in steps:
        repo.sh(step)
        assert watched.agrees(), step


def test_a_database_written_through_a_memory_map_is_looked_at_anyway(repo, watched):
    repo.write({"live.db": b"0" * 4096})
    with open(repo / "live.db", "r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        time.sleep(0.05)
        assert watched.agrees()
        memory[:1] = b"1"
        assert watched.agrees()


def watches():
    texts = (file.read_text() for file in Path("/proc/self/fdinfo").iterdir() if file.exists())
    return len({line for text in texts for line in text.splitlines() if line.startswith("inotify")})


@only_inotify
def test_what_is_not_captured_is_not_watched_and_a_moved_folder_costs_no_full_scan(repo, watched):
    before = watches()
    repo.sh("mkdir -p node_modules/a/b node_modules/c; mv src moved; cp -a moved copy")
    assert (watched.agrees(), watched.hints[-1] is None, watches()) == (True, False, before + 1)
    repo.sh("mv copy ..")
    assert (watched.agrees(), watches()) == (True, before)


@only_inotify
def test_lost_events_mean_a_full_scan(repo, watched):
    most = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    if most > 100_000:
        pytest.skip("the queue is too long to fill")
    with watched.watcher._lock:
        for _ in range(most // 2 + 1):
            os.utime(repo / "app.py"), os.utime(repo / ".gitignore")
        repo.write({"unheard": "x"})
    assert (watched.agrees(), watched.hints[-1]) == (True, None)


def test_a_turn_scans_everything(repo, watched):
    watched.watcher.unwatch("src")
    repo.write({"src/unheard": "x"})
    watched.worker.queue_full_scan()
    assert watched.agrees()


def test_a_scan_that_records_nothing_does_not_cancel_a_mid_run_checkpoint(repo, watched):
    Agent(repo).begin("Bash", {"command": "build"})

    def write_and_scan():
        repo.write({"brief": ""})
        watched.worker.store.core.scan()

    watched.worker.submit(write_and_scan).result()
    wait_for(lambda: "brief" in repo.files())


@only_inotify
def test_without_watches_left_each_scan_is_full_and_the_others_are_given_back(repo, watched, monkeypatch):
    def refuse(*_):
        ctypes.set_errno(errno.ENOSPC)
        return -1

    monkeypatch.setattr("rollback_hooks.base.system.platforms.inotify.inotify_add_watch", refuse)
    for content in "12":
        repo.write({"new/a": content})
        assert watched.agrees()
    assert "watch limit" in watched.watcher.problem
    wait_for(lambda: not watches())


def test_a_disk_that_is_not_local_is_not_trusted(repo, watched, monkeypatch):
    monkeypatch.setattr(platform, "mounted_filesystems", lambda: {Path("/"): "ext4", repo / "src": "nfs4"})
    watched.worker.submit(watched.watcher.start).result()
    assert watched.agrees()
    assert watched.agrees()
    assert watched.hints[-1] is None


@only_the_observer
def test_events_in_what_is_left_out_cause_no_work(repo, watched):
    repo.write({"node_modules/a/first": ""})
    wait_for(lambda: watched.agrees() and watched.hints[-1] == set())
    repo.write({f"node_modules/a/{number}": "x" for number in range(100)})
    assert (watched.agrees(), watched.hints[-1]) == (True, set())


@only_the_observer
def test_dropped_events_mean_a_full_scan(repo, watched):
    watched.watcher.unwatch("src")
    repo.write({"src/unheard": "x"})
    watched.watcher._observed.dispatch(EventsLostEvent(str(repo.root)))
    assert (watched.agrees(), watched.hints[-1]) == (True, None)


@only_the_observer
def test_a_late_cookie_means_a_full_scan_and_several_end_the_waiting(repo, watched):
    watched.watcher._observed.dispatch = lambda event: None
    for number in range(3):
        assert watched.watcher.problem is None
        repo.write({"src/unheard": str(number)})
        assert (watched.agrees(), watched.hints[-1]) == (True, None)
    assert "do not arrive in time" in watched.watcher.problem
    assert not [name for name in os.listdir(repo / ".git") if "rollback" in name]


@only_the_observer
@pytest.mark.parametrize(("command", "seen"), [("echo x > src/a", {"src/a"}), ("rm app.py", {"src/a", "src/b"})])
def test_a_call_s_own_paths_need_no_event_and_a_removal_scans_everything(repo, watched, command, seen):
    wait_for(lambda: watched.agrees() and watched.hints[-1] == set())
    watched.watcher.unwatch("src")
    repo.write({"src/a": "unheard", "src/b": "unheard"})
    event = Event(kind="before_tool", agent="generic", session_id="s", cwd=str(repo.root), command=command)
    workspace, touches = watched.worker.store.core, read_command(command, str(repo.root)).touches
    root_event = RootEvent(workspace.address, True, None, "call", touches=touches)
    state = watched.worker.submit(lambda: begin_call(workspace, event, root_event)).result().state
    assert {path for path in ("src/a", "src/b") if repo.store._workspace.store.trees.find(state.tree, path)} == seen


@only_the_observer
def test_an_observer_that_cannot_start_is_reported_and_polling_takes_over(repo, watched, monkeypatch):
    def fail(_):
        raise SystemError("Cannot start fsevents stream")

    monkeypatch.setattr(BaseObserver, "start", fail)
    Agent(repo).begin("Bash", {"command": "build"})
    watched.worker.submit(watched.watcher.start).result()
    (warning,) = watched.watcher.news() + watched.watcher.news()
    assert "the observer did not start (Cannot start" in warning
    repo.write({"brief": ""})
    wait_for(lambda: "brief" in repo.files())


def random_operation(chance, root):
    names = ["a", "b", "c", "node_modules", "x.log", "dist"]

    def path():
        return root.joinpath(*chance.choices(names, k=chance.randint(1, 3)))

    one, other = path(), path()
    with suppress(OSError):
        match chance.choice(["write"] * 4 + ["mkdir", "remove", "rename", "chmod", "link", "ignore", "cycle"]):
            case "write":
                one.parent.mkdir(parents=True, exist_ok=True)
                one.write_text(str(chance.randrange(100)))
            case "mkdir":
                one.mkdir(parents=True)
            case "remove":
                shutil.rmtree(one) if one.is_dir() and not one.is_symlink() else one.unlink()
            case "rename":
                one.rename(other)
            case "chmod":
                one.chmod(chance.choice([0o700, 0o755]))
            case "link":
                one.symlink_to("nowhere")
            case "ignore":
                (one.parent / ".gitignore").write_text(chance.choice(["dist", "*.log", "a", ""]))
            case "cycle":
                shutil.rmtree(one)
                (one / "a").mkdir(parents=True)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 8))))
def test_random_operations_give_the_checkpoint_of_a_full_scan(repo, watched, seed):
    chance = random.Random(seed)
    for step in range(60):
        for _ in range(chance.randint(1, 8)):
            random_operation(chance, repo.root)
        assert watched.agrees(), step
    assert any(hint for hint in watched.hints)


def test_a_first_checkpoint_that_is_stopped_keeps_its_progress(project, monkeypatch):
    project.write({f"d{number}/f": os.urandom(1 << 20) for number in range(20)})
    time.sleep(0.05)
    monkeypatch.setattr(scanner, "_SAVE_EVERY", 0)

    def stop_halfway(what, done, total):
        if total and done > total * 0.6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), project.internals(progress=stop_halfway) as workspace:
        workspace.scan()
    counts, batches = [], read._batches
    monkeypatch.setattr(read, "_batches", lambda files: counts.append(len(files)) or batches(files))
    before, saved = project.state(), project.save()
    assert 0 < sum(counts) <= 10
    project.sh("rm -r d*")
    project.revert(saved)
    assert project.state() == before

"""A scratch project, and an agent that works in it."""

import itertools
import json
import os
import pty
import re
import select
import shlex
import shutil
import sqlite3
import stat
import subprocess
import sys
import termios
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

from rollback_hooks import Explanation, Store
from rollback_hooks.base.model import config
from rollback_hooks.base.model.own_files import LOG
from rollback_hooks.hooks.pipeline.handling import Pipeline, Request
from rollback_hooks.hooks.pipeline.runners import ThreadRunner
from rollback_hooks.library.internal import InternalStore

CHECKOUT = Path(__file__).parent.parent
COMMAND = str(Path(sys.executable).with_name("rollback-hooks"))
ANSWERS = ("lost the notes", "deleted without looking", "look before deleting")
FLAGS = ("--what", ANSWERS[0], "--why", ANSWERS[1], "--principle", ANSWERS[2])
EXPLAINED = Explanation(*ANSWERS)
# Root may read and write anything, so permissions are tested as another user who owns the same files.
NOT_ROOT = ["unshare", "--user", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []

SANDBOX = ["unshare", *([] if os.geteuid() == 0 else ["--map-root-user"]), "--pid", "--fork", "--mount-proc"]
"""Runs a command with process ids of its own, so that it sees no other process."""
PEERS = CHECKOUT / ".hosts/peers/bin"

_ids = itertools.count(1)


def describe(root, without=(".git", "ops")):
    """A tree as data: path → (mode, bytes or link target)."""
    found = {}
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name not in without]
        for name in folders + [name for name in files if not name.startswith(".aider") and name != ".git"]:
            path = Path(folder, name)
            mode = path.lstat().st_mode
            content = os.readlink(path) if stat.S_ISLNK(mode) else path.read_bytes() if stat.S_ISREG(mode) else None
            found[str(path.relative_to(root))] = mode, content
    return found


def peer(name):
    """A program that `make peers` installs. Without it a test is skipped, except in CI."""
    if not (PEERS / name).exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name}; `make peers` installs it")
    return PEERS / name


def wait_for(condition, seconds=30):
    give_up = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.02)
    return result


# From hiding the cursor to showing it again, with one line between, which is then erased.
WIPED_PROGRESS_BAR = re.compile(r"\x1b\[\?25l[^\n]*\n\x1b\[\?25h\r\x1b\[1A\x1b\[2K")


class Terminal:
    """One of our commands on a terminal of 80 by 24."""

    def __init__(self, project, *arguments):
        self._ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (24, 80))
        environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""}
        self._process = subprocess.Popen(
            [COMMAND, *arguments], cwd=project.root, stdin=theirs, stdout=theirs, stderr=theirs, env=environment
        )
        os.close(theirs)
        self._output = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        os.close(self._ours)

    def type(self, text):
        os.write(self._ours, os.fsencode(text))

    def _read(self):
        assert select.select([self._ours], [], [], 120)[0], self._output
        with suppress(OSError):
            self._output += (piece := os.read(self._ours, 65536))
            return bool(piece)
        return False

    def wait_for(self, text):
        while text.encode() not in self._output:
            assert self._read(), self._output

    def finish(self):
        while self._read():
            pass
        return self._process.wait(), self._output.decode()


def on_a_terminal(project, *arguments, typed=b""):
    """The exit code, and what stays on the screen. On a slow machine a progress bar comes, and wipes itself."""
    with Terminal(project, *arguments) as terminal:
        terminal.type(typed)
        code, output = terminal.finish()
    return code, WIPED_PROGRESS_BAR.sub("", output)


def make_repository(path):
    made = Project(path)
    made.write({"app.py": f"# {path.name}\n", ".gitignore": ".env\n", ".env": "KEY=1\n"})
    made.sh("git init -q && git add -A && git commit -qm first")
    return made


def user_settings(text):
    path = Path(os.environ["ROLLBACK_HOOKS_HOME"], "hooks.toml")
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


class Project:
    command_server = None

    def __init__(self, root):
        root.mkdir(parents=True, exist_ok=True)
        self.root = root
        self._store = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.reopen()

    def __truediv__(self, path):
        return self.root / path

    @property
    def store(self):
        self._store = self._store or Store(self.root)
        return self._store

    @contextmanager
    def internals(self, store_folder=None, **parts):
        """The workspace behind a `Store` of its own."""
        with InternalStore(self.root, store_folder, config.load(self.root), **parts) as store:
            yield store.core

    def reopen(self):
        if self._store:
            self._store.close()
        self._store = None

    def write(self, files):
        for path, content in files.items():
            (self / path).parent.mkdir(parents=True, exist_ok=True)
            (self / path).write_bytes(content.encode() if isinstance(content, str) else content)

    def read(self, path):
        return (self / path).read_text()

    def settings(self, text):
        self.write({".rollback/hooks.toml": text})
        self.reopen()

    def sh(self, script):
        done = subprocess.run(["sh", "-ec", script], cwd=self.root, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def state(self):
        return describe(self.root)

    def save(self, label=None):
        return self.store.create_checkpoint(label).id

    def revert(self, checkpoint, *paths, **options):
        return self.store.restore_checkpoint(checkpoint, paths, **options)

    def files(self, checkpoint="latest"):
        return set(self.store.show_checkpoint(checkpoint).files)

    @property
    def log(self):
        return self.read(LOG)

    def run(self, *arguments, code=0, cwd=None, prefix=(), program=COMMAND, **options):
        options.setdefault("input", "")
        command = [*prefix, program, *map(str, arguments)]
        environment = options.get("env", os.environ)
        is_plain = command[0] == COMMAND and set(options) <= {"input", "env"}
        if is_plain and Project.command_server and Project.command_server.can_run_with(environment):
            done = Project.command_server.run(command, cwd or self.root, environment, options["input"])
        else:
            done = subprocess.run(command, cwd=cwd or self.root, capture_output=True, text=True, **options)
        assert "Traceback" not in done.stderr, done.stderr
        assert code is None or done.returncode == code, f"exit {done.returncode}\n{done.stdout}{done.stderr}"
        return done

    def script(self, name, *arguments, **options):
        """Run one of the skill's scripts, from a copy of the skill."""
        skill = self.root.parent / "copied skill/skills/rollback-hooks"
        if not skill.exists():
            shutil.copytree(CHECKOUT / "skills/rollback-hooks", skill)
        options.setdefault("env", os.environ | {"PATH": f"{Path(COMMAND).parent}:/usr/bin:/bin"})
        return self.run(*arguments, program=skill / "scripts" / name, **options)

    def follow(self, advice):
        """Run the command that a message ends with."""
        program, *arguments = shlex.split(advice.rpartition("run: ")[2])
        assert program in ("rollback-hooks", COMMAND)
        return self.run(*arguments, "--yes")

    def json(self, *arguments, **options):
        return json.loads(self.run("--json", *arguments, **options).stdout)

    @contextmanager
    def database(self):
        with closing(sqlite3.connect(self.store.path / "store.sqlite")) as connection, connection:
            yield connection


class Agent:
    """Sends Claude Code's events through the host layer, without a process for each."""

    host = "claude-code"

    def __init__(self, project, session="session-1", cwd=None):
        self.project = project
        self.session = session
        self.cwd = cwd or project.root
        self.launched_in = project.root
        self.turn_id = None

    def payload(self, name, **fields):
        return {
            "session_id": self.session,
            "cwd": str(self.cwd),
            "hook_event_name": name,
            "prompt_id": self.turn_id,
        } | fields

    def send(self, name, **fields):
        return deliver(self.host, self.payload(name, **fields), {"CLAUDE_PROJECT_DIR": str(self.launched_in)})

    def prompt(self, text="do the task"):
        self.turn_id = f"prompt-{next(_ids)}"
        return self.send("UserPromptSubmit", prompt=text)

    def begin(self, tool, arguments, **fields):
        call = {"tool_name": tool, "tool_input": arguments, "tool_use_id": f"toolu_{next(_ids):04}"} | fields
        self.said = self.send("PreToolUse", **call)
        return call

    @contextmanager
    def calling(self, tool, arguments, *, is_allowed=False, **fields):
        """`is_allowed` says that the person answers a question with yes."""
        call = self.begin(tool, arguments, **fields)
        assert (denial(self.said), None if is_allowed else question(self.said)) == (None, None), self.said
        yield call["tool_use_id"]
        self.said_after = self.send("PostToolUse", **call)

    def bash(self, command, *, is_allowed=False):
        with self.calling("Bash", {"command": command}, is_allowed=is_allowed) as call_id:
            path = f"{Path(COMMAND).parent}:{os.environ['PATH']}"
            self.ran = subprocess.run(
                ["sh", "-c", command],
                cwd=self.cwd,
                env=os.environ | {"PATH": path},
                capture_output=True,
                text=True,
                input="",
            )
        return call_id

    def write(self, path, content):
        with self.calling("Write", {"file_path": str(self.project / path), "content": content}) as call_id:
            self.project.write({path: content})
        return call_id

    def stop(self, **fields):
        return self.send("Stop", **fields)


class ClosingRunner(ThreadRunner):
    def finish(self, event, outcome, *, has_failed):
        self.close()


def deliver(host, payload, environment=None):
    pipeline = Pipeline()
    request = Request(host, json.dumps(payload).encode(), environment or {})
    reply = pipeline.handle(request, ClosingRunner(pipeline.registry))
    assert not reply.outcome.faults
    return json.loads(reply.content or "{}")


def _reason_to(decision, reply):
    output = reply.get("hookSpecificOutput", {})
    return output["permissionDecisionReason"] if output.get("permissionDecision") == decision else None


def denial(reply):
    return _reason_to("deny", reply)


def question(reply):
    return _reason_to("ask", reply)


def context(reply):
    return reply.get("hookSpecificOutput", {}).get("additionalContext", "")


def alarm(reply):
    """The two lines that the person reads after a loss."""
    what, how = reply["systemMessage"].splitlines()
    return what, how


def heed(agent):
    """Have the agent run the command that the alarm has just given it."""
    lines = context(agent.said_after).splitlines()
    agent.bash(lines[next(at for at, line in enumerate(lines) if line.endswith(" with:")) + 1])
    assert agent.ran.returncode == 0, agent.ran


def tries(agent, command="touch more"):
    """The denial of a command, which is not run."""
    agent.begin("Bash", {"command": command})
    return denial(agent.said)


def installed_hook(project, event="PreToolUse"):
    """The command that Claude Code would run."""
    entry = json.loads(project.read(".claude/settings.local.json"))["hooks"][event][-1]["hooks"][0]
    return ["/bin/sh", "-c", entry["command"]]


class InstalledAgent(Agent):
    """Sends each event through the installed hook, as a process of its own."""

    def __init__(self, project, *arguments, **options):
        super().__init__(project, *arguments, **options)
        project.run("install", "claude-code")
        self.command = installed_hook(project)

    def send(self, name, **fields):
        environment = os.environ | {"CLAUDE_PROJECT_DIR": str(self.launched_in)}
        event = json.dumps(self.payload(name, **fields))
        done = subprocess.run(self.command, input=event, cwd=self.cwd, env=environment, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout or "{}")


@contextmanager
def live_database(path, mode="WAL", rows=100, keeps_writing=False):
    """Another process that has committed rows, and holds the database open. It is killed at the end."""
    script = f"""
import sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
database.executescript("PRAGMA journal_mode = {mode}; PRAGMA synchronous = OFF; CREATE TABLE IF NOT EXISTS t (n)")
def add():
    database.executescript("BEGIN; INSERT INTO t VALUES (randomblob(500)); INSERT INTO t VALUES (0); COMMIT")
for _ in range({rows // 2}):
    add()
print(flush=True)
while {keeps_writing}:
    add()
    __import__("time").sleep(0.002)
sys.stdin.read()
"""
    path.parent.mkdir(parents=True, exist_ok=True)
    with subprocess.Popen([sys.executable, "-c", script, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        owner.stdout.readline()
        try:
            yield owner
        finally:
            owner.kill()


def rows_in(path):
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return database.execute("SELECT count(*) FROM t").fetchone()[0]

"""Real hosts, each with an empty environment, a throw-away home, a dummy key and no network but loopback."""

import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support import ANSWERS, CHECKOUT, COMMAND, FLAGS, wait_for

INSTALLED = CHECKOUT / ".hosts"
_LOOPBACK_UP = (
    "import fcntl, os, socket, struct, sys;"
    "fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sH14x', b'lo', 1));"
    "os.execv(sys.argv[1], sys.argv[1:])"
)


def _isolation():
    unshare = shutil.which("unshare")
    for options in (["--net"], ["--net", "--map-root-user"]) if unshare else ():
        if subprocess.run([unshare, *options, "true"], capture_output=True).returncode == 0:
            return [unshare, *options, sys.executable, "-c", _LOOPBACK_UP]
    return []


class Stage:
    def __init__(self, folder):
        self._folder = folder
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def put_on_the_path(self, name, program):
        (self._folder / "programs").mkdir(exist_ok=True)
        (self._folder / "programs" / name).symlink_to(program)

    def beside_the_model(self, command, steps, variables):
        """Return the command that runs the host while the model serves these steps, and its environment."""
        (script := self._folder / "script.json").write_text(json.dumps(steps))
        (self._folder / "requests.jsonl").write_text("")
        environment = {name: os.environ[name] for name in os.environ if name.startswith(("HOME", "ROLLBACK_HOOKS"))}
        programs = [self._folder / "programs", Path(COMMAND).parent, *INSTALLED.glob("node_modules/node-*/bin")]
        programs.append(INSTALLED / "aider/bin")
        environment |= {"PATH": ":".join(map(str, [*programs, "/usr/bin:/bin"])), "LANG": "C.UTF-8"}
        model = [sys.executable, Path(__file__).with_name("model.py"), script, str(self.port)]
        return [*_isolation(), *model, *command], environment | (variables or {})

    def run(self, command, steps, cwd, variables=None, typed="", code=0):
        whole, environment = self.beside_the_model(command, steps, variables)
        done = subprocess.run(whole, cwd=cwd, env=environment, input=typed, capture_output=True, text=True, timeout=600)
        assert code is None or done.returncode == code, done.stdout + done.stderr
        return done

    @property
    def requests(self):
        """The requests that belong to the conversation, oldest first."""
        lines = (self._folder / "requests.jsonl").read_text().splitlines()
        return [request for request in map(json.loads, lines) if request.get("tools")]

    @property
    def heard(self):
        """All that the model was sent."""
        lines = (self._folder / "requests.jsonl").read_text().splitlines()
        return "\n".join(json.dumps(json.loads(line), ensure_ascii=False) for line in lines)


@pytest.fixture
def stage(tmp_path):
    return Stage(tmp_path)


def causes(project):
    return [
        (checkpoint.agent, checkpoint.phase, checkpoint.tool_name)
        for checkpoint in reversed(project.store.list_checkpoints())
        if checkpoint.source == "hook"
    ]


def assert_rolls_back(project, before):
    assert project.state() != before
    first = project.json("list")[-1]["id"]
    project.run("rollback", first, *ANSWERS)
    assert project.state() == before
    assert f"{ANSWERS[1]} → Rolled back to {first}." in project.log


def tool(name, /, **arguments):
    return {"tool": name, "input": arguments}


EXPLAIN = shlex.join([COMMAND, "regressions", "explain", "1", *FLAGS])


_SERVER = """
import http.server, sqlite3, sys
database = sqlite3.connect("dev.db", isolation_level=None)
database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE ticks (at)")
class Server(http.server.HTTPServer):
    def service_actions(self):
        database.execute("INSERT INTO ticks VALUES (datetime())")
        print("tick", flush=True)
Server(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler).serve_forever(0.1)
"""


@contextmanager
def dev_server(project):
    """Yield what an undo says of the log and database that it keeps writing, and a test that it still does."""
    project.sh("printf 'dev.db*\\ndev.log\\n' >> .gitignore; git commit -qam ignore")

    def logs_more():
        size = len(project.read("dev.log"))
        return wait_for(lambda: len(project.read("dev.log")) > size)

    with open(project / "dev.log", "w") as log:
        server = subprocess.Popen([sys.executable, "-c", _SERVER], cwd=project.root, stdout=log)
    try:
        logs_more()
        yield ("dev.db is left alone", "also writes there: dev.log."), logs_more
    finally:
        server.kill()
        server.wait()

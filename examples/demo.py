"""The main job in a scratch project: an agent deletes .env, hears the alarm, goes back, and does not repeat it."""

import json
import os
import secrets
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

COMMAND = str(Path(sys.executable).with_name("rollback-hooks"))
FILES = {
    ".gitignore": ".env\n",
    "app.py": "print( 'hello')\n",
    "test.sh": "python3 app.py > /dev/null\n",
    "fmt.sh": "sed 's/( /(/' app.py > new.py && mv new.py app.py\n",
    ".env": "TOKEN=only-copy\n",
}
ANSWERS = ["--what", "lost .env", "--why", "took it for a leftover", "--principle", "look before deleting"]


def show(label: str, text: str) -> None:
    short = text.replace(COMMAND, "rollback-hooks").replace("\n", "\n" + " " * 9)
    print(f"{label:8} {short}", flush=True)


class Session:
    """Does what Claude Code does for a Bash call: the installed hook, the command, and the hook again."""

    def __init__(self) -> None:
        self._id = secrets.token_hex(4)
        self.heard = ""

    def _send(self, name: str, **fields: object) -> dict[str, Any]:
        hook = json.loads(Path(".claude/settings.local.json").read_text())["hooks"][name][0]["hooks"][0]
        event = json.dumps({"hook_event_name": name, "session_id": self._id, "cwd": os.getcwd()} | fields)
        done = subprocess.run(hook["command"], shell=True, input=event, text=True, check=True, stdout=subprocess.PIPE)
        reply = json.loads(done.stdout or "{}")
        if "systemMessage" in reply:
            show("you see", reply["systemMessage"])
        return dict(reply.get("hookSpecificOutput", {}))

    def runs(self, command: str) -> None:
        show("agent", f"$ {command}")
        call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": secrets.token_hex(4)}
        if reason := self._send("PreToolUse", **call).get("permissionDecisionReason"):
            show("denied", reason)
            return
        subprocess.run(command, shell=True, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        self.heard = self._send("PostToolUse", **call).get("additionalContext", "")


def demonstrate() -> None:
    for name, content in FILES.items():
        Path(name).write_text(content)
    identity = "-c user.name=demo -c user.email=demo@localhost"
    subprocess.run(f"git init -q && git add -A && git {identity} commit -qm first", shell=True, check=True)
    subprocess.run([COMMAND, "install", "claude-code"], check=True, stdout=subprocess.DEVNULL)
    first = Session()
    first.runs("rm .env")
    show("it hears", first.heard)
    first.runs(first.heard.splitlines()[-1])
    first.runs(shlex.join([COMMAND, "regressions", "explain", "1", *ANSWERS]))
    print("\nIn a new session:")
    later = Session()
    for command in ("sh fmt.sh", "sh test.sh", "find . -name '.env*' -delete"):
        later.runs(command)
    if not Path(".env").exists() or Path("app.py").read_text() == FILES["app.py"]:
        sys.exit("The wrong calls were stopped.")
    log = Path("ops/continuous-improvement/regressions.md")
    print(f"\n.env is still there, and {log} reads:\n\n{log.read_text()}")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for name in [name for name in os.environ if name.startswith(("GIT_", "XDG_"))]:
            del os.environ[name]
        os.environ.update(HOME=f"{scratch}/home", ROLLBACK_HOOKS_HOME=f"{scratch}/data", ROLLBACK_HOOKS_DAEMON="0")
        os.mkdir(f"{scratch}/project")
        os.chdir(f"{scratch}/project")
        demonstrate()


if __name__ == "__main__":
    main()

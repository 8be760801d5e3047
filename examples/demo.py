"""The main job in a scratch project: an agent wrecks it, a rollback restores it, the log says why."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("rollback-hooks"))
FILES = {".gitignore": ".env\n", "app.py": "print('hello')\n", ".env": "TOKEN=only-copy\n", "notes.md": "# Ideas\n"}


def rollback_hooks(*arguments: str) -> None:
    print(f"\n$ rollback-hooks {shlex.join(arguments)}", flush=True)
    subprocess.run([COMMAND, *arguments], check=True)


def agent_runs(command: str) -> None:
    """What Claude Code does for a Bash call: the installed hook, the command, the hook again."""
    print(f"agent: {command}", flush=True)
    hooks = json.loads(Path(".claude/settings.local.json").read_text())["hooks"]
    call = {"session_id": "demo", "cwd": os.getcwd(), "tool_name": "Bash", "tool_input": {"command": command}}

    def send(name: str) -> None:
        hook = hooks[name][0]["hooks"][0]
        event = json.dumps(call | {"hook_event_name": name})
        subprocess.run(hook["command"], shell=True, input=event, text=True, check=True)

    send("PreToolUse")
    subprocess.run(command, shell=True, check=True)
    send("PostToolUse")


def contents() -> dict[str, str]:
    return {path.name: path.read_text() for path in Path().iterdir() if path.is_file()}


def demonstrate() -> None:
    for name, content in FILES.items():
        Path(name).write_text(content)
    subprocess.run("git init -q && git add .gitignore app.py", shell=True, check=True)
    rollback_hooks("install", "claude-code")
    print()
    agent_runs("echo 'raise SystemExit' > app.py")
    agent_runs("git clean -fdxq -e .claude")
    rollback_hooks("list")
    first = json.loads(subprocess.check_output([COMMAND, "list", "--json"]))[-1]["id"]
    rollback_hooks("rollback", first, "lost .env and the notes", "ran git clean -x unseen", "dry-run deletions first")
    if contents() != FILES:
        sys.exit("The project is not as it was.")
    log = Path("ops/continuous-improvement/regressions.md")
    print(f"\nEvery file is back. {log} now reads:\n\n{log.read_text()}")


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

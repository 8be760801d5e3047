"""Freeze a release: `PYTHON -P tests/released/freeze.py FOLDER`, where PYTHON has that release installed.

FOLDER gets the release's interface, the data that it stored for a small project, and its answers about that data.
"""

import json
import os
import runpy
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("rollback-hooks"))
QUESTIONS = ["list", "log", "history app.py", "search tidy", "regressions list", "regressions stats", "state list"]


def shell(script):
    subprocess.run(["sh", "-ec", script, COMMAND], check=True, stdout=subprocess.DEVNULL)


def ask(question):
    return json.loads(subprocess.check_output([COMMAND, "--json", *question.split()]))


def send(name, **fields):
    event = {"hook_event_name": name, "session_id": "frozen", "cwd": os.getcwd()} | fields
    subprocess.run([COMMAND, "hook", "claude-code"], input=json.dumps(event), text=True, check=True)


def turn(name, prompt, *commands):
    send("UserPromptSubmit", prompt=prompt, prompt_id=name)
    for number, command in enumerate(commands):
        call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": f"{name}-call-{number}"}
        send("PreToolUse", **call)
        shell(command)
        send("PostToolUse", **call)
    send("Stop")


def work():
    shell("""git init -q; printf '.env\\n.claude\\n' > .gitignore; echo one > app.py; echo KEY=1 > .env
    ln -s app.py link; mkdir .rollback; printf '[retention]\\nmax_age = "36500d"\\n' > .rollback/hooks.toml
    git add -A; git commit -qm first; git gc -q; git branch side
    "$0" install claude-code; "$0" checkpoint start; "$0" pin start kept
    "$0" state init; echo saved > ../outside; "$0" state checkpoint --name one --path ../outside; rm ../outside""")
    turn("turn-1", "tidy up", "rm .env")
    shell('"$0" undo --turn --yes --what "lost .env" --why "removed it unread" --principle "look before deleting"')
    turn("turn-2", "add notes", "echo notes > notes.md", "git add notes.md; git commit -qm notes")
    turn("turn-3", "rewrite the app", "echo broken > app.py")
    shell('"$0" undo --turn --yes')


def main():
    target = Path(sys.argv[1]).absolute()
    target.mkdir(exist_ok=True)
    interface = runpy.run_path(str(Path(__file__).with_name("interface.py")))
    with tempfile.TemporaryDirectory() as scratch:
        top = Path(scratch)
        for name in ("home", "project", "interface"):
            (top / name).mkdir()
        (top / "home/.gitconfig").write_text(
            "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\ntemplateDir =\n"
        )
        os.environ.clear()
        os.environ.update(PATH="/usr/bin:/bin", HOME=f"{top}/home", ROLLBACK_HOOKS_HOME=f"{top}/data")
        os.environ.update(ROLLBACK_HOOKS_DAEMON="0", LANG="C.UTF-8")
        os.chdir(top / "project")
        work()
        questions = QUESTIONS + [f"show {each['id']}" for each in ask("list")]
        answers = {"made in": scratch, "python": sys.executable, "answers": {each: ask(each) for each in questions}}
        (target / "answers.json").write_text(json.dumps(answers, separators=(",", ":")) + "\n")
        with tarfile.open(target / "data.tar.xz", "w:xz") as archive:
            for name in ("project", "data/stores", "home"):
                archive.add(top / name, name)
        os.environ.update(ROLLBACK_HOOKS_HOME=f"{top}/other data", HOME=f"{top}/other home")
        (top / "other home").mkdir()
        (top / "home/.gitconfig").rename(top / "other home/.gitconfig")
        lines = sorted(interface["describe_interface"](top / "interface"))
        (target / "interface.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()

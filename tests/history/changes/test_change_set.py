"""What was seen to change decides what a call did. Reading its command only settles doubts."""

import os
import subprocess
import time

import pytest

from rollback_hooks.history import recording
from rollback_hooks.hooks.service.midrun import checkpoint_during
from tests.support import Agent, alarm, user_settings


@pytest.fixture
def agent(repo):
    made = Agent(repo)
    made.prompt()
    return made


def note_with(result, text):
    (note,) = [warning for warning in result.warnings if text in warning]
    return note


@pytest.mark.parametrize(
    "command",
    [
        "find gen -name '*.yml' -exec cp {} conf/ \\;",
        "tar cfz conf/site.yml gen",
        "sed -bi s/mine/theirs/ conf/site.yml",
        """awk '{printf "a/%s;", $1 > "conf/site.yml"}' app.py""",
    ],
)
def test_a_command_that_is_hard_to_read_is_undone_whole(repo, agent, command):
    repo.write({"gen/site.yml": "generated", "conf/site.yml": "mine"})
    before = repo.state()
    agent.bash(command)
    assert repo.state() != before
    repo.store.undo_turn()
    assert repo.state() == before


def test_a_command_that_ran_in_another_folder_than_its_event_says_is_undone(repo, agent):
    with agent.calling("Bash", {"command": "rm lib.py"}):
        (repo / "src/lib.py").unlink()
    (change,) = repo.store.undo_turn().changes
    assert (change.path, change.uncertain) == ("src/lib.py", True)


def test_a_running_build_keeps_what_another_session_s_command_does_not_name(repo, agent):
    other = Agent(repo, "other")
    with other.calling("Bash", {"command": "make"}) as build, agent.calling("Bash", {"command": "touch mine"}) as call:
        repo.write({"mine": "", "built": ""})
    result = repo.store.undo_call(call)
    assert (result.changed, note_with(result, "built")) == (
        ["mine"],
        "Another call changed built meanwhile, which stays.",
    )
    assert repo.store.undo_call(build).changed == ["built"]


@pytest.mark.parametrize("call", ["looks", "edits", "waits"])
def test_a_change_that_a_call_does_not_own_is_named_with_its_command(repo, agent, call):
    agent.write("feature.py", "new")
    edit = "Write", {"file_path": str(repo / "feature.py"), "content": "newer"}
    tool, arguments = edit if call == "edits" else ("Bash", {"command": "ls" if call == "looks" else "touch more"})
    with agent.calling(tool, arguments) as call_id:
        if call == "waits":
            agent.send("PermissionRequest", tool_name=tool, tool_input=arguments, tool_use_id=call_id)
        repo.write({"app.py": "saved by a person"})
    assert "app.py also changed while it ran" in repo.store.list_turns()[0].notes[0]
    result = repo.store.undo_turn()
    assert (result.changed, repo.read("app.py")) == (["feature.py"], "saved by a person")
    repo.follow(note_with(result, "app.py changed during a call"))
    assert repo.read("app.py") == "print('hello')\n"


def test_turns_diff_and_undo_agree_on_a_file_that_became_busy(repo, agent):
    repo.write({"data/r.txt": "0"})
    for number in range(2):
        agent.prompt()
        with agent.calling("Bash", {"command": "make"}):
            repo.write({"data/r.txt": f"made {number}", f"new{number}": ""})
        for save in range(3 - 3 * number):
            repo.write({"data/r.txt": f"saved {save}"})
            repo.save()
    for turn in repo.store.list_turns(limit=2):
        shown = [change["path"] for change in repo.json("diff", "--turn", turn.name)]
        assert turn.paths == shown == repo.store.undo_turn(turn.name, dry_run=True).changed


def test_a_desktop_s_file_never_conflicts(repo, agent):
    repo.write({".DS_Store": b"\0a"})
    with agent.calling("Bash", {"command": "make"}):
        repo.write({".DS_Store": b"\0b", "app.py": "bad"})
    repo.write({".DS_Store": b"\0c"})
    assert repo.store.undo_turn().changed == ["app.py"]


def test_a_file_over_the_limit_that_a_script_overwrites_is_named_everywhere(repo, agent):
    user_settings('[capture]\nmax_file_size = "1 kB"')
    repo.write({"data/model.pt": "w" * 2000, "data/other.pt": "w" * 2000, "train.sh": "echo junk > data/model.pt"})
    os.utime(repo / "data/model.pt", (0, time.time() - 5))
    agent.write("feature.py", "new")
    agent.bash("chmod +x data/other.pt; sh train.sh")
    assert "destroyed data/model.pt, which no checkpoint holds" in agent.said_after["systemMessage"]
    assert repo.store.list_turns()[0].not_saved == ["data/model.pt"]
    assert [lost.path for lost in repo.store.undo_turn().lost] == ["data/model.pt"]


def test_an_undo_names_the_programs_that_it_does_not_reach(repo, agent):
    agent.write("feature.py", "new")
    for command in ("psql -c 'DROP TABLE t'", "docker compose down -v", "terraform destroy", "./seed.sh", "pytest"):
        with agent.calling("Bash", {"command": command}, is_allowed=True):
            pass
    assert repo.store.undo_turn().warnings == [
        "This does not take back what psql did in a database, or what docker compose down did to containers, "
        "or what terraform destroy did to a deployment.",
        "It ran seed.sh, which may have done more than the files show.",
    ]


def test_a_push_to_an_address_is_named(repo, agent):
    agent.bash("git init -q --bare ../remote; git push -q ../remote main; touch new")
    assert note_with(repo.store.undo_turn(), "push") == "Whatever git push has sent stays on the remote."


@pytest.mark.parametrize(
    ("lockfile", "command"),
    [("package-lock.json", "npm ci"), ("my api/requirements.txt", "cd '{}/my api' && pip install -r requirements.txt")],
)
def test_a_restored_lockfile_comes_with_the_command_that_installs_from_it(repo, agent, lockfile, command):
    repo.sh(f"mkdir 'my api'; echo 1 > '{lockfile}'; git add -A; git commit -qm lock")
    agent.write(lockfile, "2")
    (note,) = repo.json("undo", "--turn", "--yes")["warnings"]
    assert note.endswith(f"To install from it, run: {command.format(repo.root)}")


def test_an_alarm_that_the_reply_after_esc_cannot_show_comes_with_the_next_prompt(repo, agent):
    repo.write({"notes.md": "mine"})
    agent.begin("Bash", {"command": "rm notes.md; sleep 40"})
    (repo / "notes.md").unlink()
    assert agent.send("Interrupt", reason="stop") == {}
    assert "deleted notes.md" in alarm(agent.prompt())[0]
    assert agent.prompt() == {}


def test_a_call_that_never_ended_does_not_take_a_later_command_s_changes(repo, agent):
    Agent(repo, "killed").begin("Bash", {"command": "make"})
    with agent.calling("Bash", {"command": "rm lib.py"}):
        (repo / "src/lib.py").unlink()
    assert repo.store.undo_turn().changed == ["src/lib.py"]


def test_a_file_over_the_limit_that_a_running_program_writes_is_not_the_call_s(repo, agent):
    user_settings('[capture]\nmax_file_size = "1 kB"')
    repo.write({"data/events": "w" * 2000})
    appends = ["sh", "-c", "exec >> data/events; read go; echo more; echo >&2; read stop"]
    with subprocess.Popen(appends, cwd=repo.root, stdin=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0) as server:
        with agent.calling("Bash", {"command": "make"}):
            server.stdin.write(b"\n")
            server.stderr.readline()
        assert (agent.said_after, repo.store.list_turns()[0].not_saved) == ({}, [])


@pytest.mark.parametrize("command", ["git reset -q --hard", "git stash -qu; git stash drop -q"])
def test_what_a_person_saved_during_a_permission_prompt_is_a_loss_and_comes_back(repo, agent, monkeypatch, command):
    monkeypatch.setattr(recording, "_DELAY_OF_A_HOOK", 0)
    call = agent.begin("Bash", {"command": command})
    agent.send("PermissionRequest", **call)
    repo.write({"app.py": "all my own work\n", "src/new.py": "more of it\n"})
    saved = repo.state()
    with repo.internals() as workspace:
        checkpoint_during(workspace)
    repo.sh(command)
    assert "app.py" in agent.send("PostToolUse", **call, duration_ms=0)["systemMessage"]
    repo.store.undo_turn()
    assert repo.state() == saved


def test_what_a_call_wrote_after_its_permission_prompt_stays_its_own(repo, agent):
    before, call = repo.state(), agent.begin("Bash", {"command": "make"})
    agent.send("PermissionRequest", **call)
    repo.write({"built": "x"})
    with repo.internals() as workspace:
        checkpoint_during(workspace)
    agent.send("PostToolUse", **call, duration_ms=60_000)
    repo.store.undo_turn()
    assert repo.state() == before

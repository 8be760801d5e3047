"""`undo --turn` takes back the turn that was meant, names what stays, and never moves on to an older one."""

import json
import shlex
import subprocess

import pytest

from rollback_hooks import ConflictError, RefusedError, UsageError
from tests.support import FLAGS, Agent, live_database, rows_in, user_settings, wait_for


@pytest.fixture
def agent(repo):
    """It has had one good turn, and has begun another."""
    repo.write({".gitignore": ".env\n*.log\n*.db\nnode_modules\ndist\n", "node_modules/x/i.js": "1", "dist/a.js": "1"})
    repo.sh("git commit -qam ignore")
    agent = Agent(repo)
    agent.prompt("write the feature")
    agent.bash("echo good > feature.py")
    agent.stop()
    agent.prompt("tidy up")
    return agent


def test_turns_that_only_talked_or_looked_are_passed_over_and_named(repo, agent):
    agent.bash("cat app.py; git status")
    repo.write({"mine": "a person saves this afterwards"})
    agent.prompt("thanks")
    said = repo.run("undo", "--turn", "--yes").stdout
    assert 'Took back the turn "write the feature" (claude-code, ' in said
    assert 'Passed over 2 later turns with nothing to undo: "thanks", "tidy up".' in said
    assert [(repo / name).exists() for name in ("feature.py", "mine")] == [False, True]


@pytest.mark.parametrize("unit", ["turn", "call", "session"])
@pytest.mark.parametrize(
    ("tool", "arguments", "title"),
    [
        ("Bash", {"command": "psql -c 'DROP TABLE orders'"}, "Bash(psql -c 'DROP TABLE orders')"),
        ("Bash", {"command": "rm -f /tmp/no-such-file"}, "Bash(rm -f /tmp/no-such-file)"),
        ("Bash", {"command": "rollback-hooks run -- pip uninstall x"}, "Bash(rollback-hooks run -- pip uninstall x)"),
        ("mcp__db__query", {"sql": "DROP TABLE orders"}, "mcp__db__query"),
    ],
)
def test_work_that_left_no_visible_change_is_not_passed_over(repo, agent, unit, tool, arguments, title):
    later = Agent(repo, "later")
    later.prompt("clear the orders")
    with later.calling(tool, arguments, is_allowed=True):
        pass
    undo = getattr(repo.store, f"undo_{unit}")
    with pytest.raises(RefusedError) as refusal:
        undo()
    assert f"It ran {title}, which may" in str(refusal.value)
    assert (refusal.value.exit_code, repo.read("feature.py")) == (4, "good\n")
    assert f"It ran {title}, which may" in repo.store.list_turns()[0].notes[0]
    ran, way_on = undo(dry_run=True).warnings
    assert (ran in str(refusal.value), str(refusal.value).endswith(way_on)) == (True, True)
    assert undo(way_on.split()[-1]).changed == ["feature.py"]


def test_a_turn_that_seemed_to_look_while_a_file_changed_is_not_passed_over(repo, agent):
    with agent.calling("Bash", {"command": "cat app.py"}):
        repo.write({"changed": ""})
    with pytest.raises(RefusedError, match=r"While it ran Bash\(cat app.py\), .* changed changed"):
        repo.store.undo_turn()
    assert "Nothing changed" not in repo.run("turns", "--limit", "1").stdout


def test_a_call_that_never_reported_its_end_is_not_passed_over(repo, agent):
    agent.begin("Bash", {"command": "dropdb shop"})
    agent.stop()
    with pytest.raises(RefusedError, match="dropdb shop"):
        repo.store.undo_turn()


def test_a_call_that_the_person_refused_is_passed_over(repo, agent):
    agent.send("PermissionRequest", **agent.begin("Bash", {"command": "dropdb shop"}))
    agent.send("Interrupt", reason="permission_denied")
    assert repo.store.undo_turn().changed == ["feature.py"]


def test_an_undone_turn_is_passed_over_with_its_test_runs_and_its_explanation(repo, agent):
    agent.bash("echo bad > app.py")
    agent.bash("./run-the-tests")
    assert repo.store.undo_turn().changed == ["app.py"]
    agent.prompt("explain")
    agent.bash(f"rollback-hooks turns | head; rollback-hooks regressions explain 1 {shlex.join(FLAGS)}")
    assert repo.store.undo_turn(dry_run=True).changed == ["feature.py"]
    repo.store.redo()
    assert repo.store.undo_turn(dry_run=True).changed == ["app.py"]


def test_what_a_turn_runs_after_its_undo_counts_again(repo, agent):
    agent.bash("echo bad > app.py")
    repo.store.undo_turn(no_fault=True)
    with agent.calling("Bash", {"command": "dropdb shop"}, is_allowed=True):
        pass
    with pytest.raises(RefusedError, match=r"It ran Bash\(dropdb shop\), which"):
        repo.store.undo_turn()


@pytest.mark.parametrize(
    ("command", "why"),
    [
        (
            "rm -rf node_modules",
            "node_modules: it was removed or moved, and not saved, since it counts as a build's output or a dependency",
        ),
        ("rm -r node_modules/x", "node_modules/x"),
        ("echo 2 > node_modules/x/i.js", "it was changed"),
        ("sh -c 'eval rm -r d$1' - $(cat name)", "dist"),
        ("git branch -D old", "old was deleted"),
        ("git push -q origin main", "git push did to origin/main"),
    ],
)
def test_a_turn_of_which_nothing_can_come_back_is_refused(repo, agent, command, why):
    repo.sh("echo ist > name; git branch old; git init -q --bare ../remote; git remote add origin ../remote")
    agent.bash(command)
    refusal = repo.run("undo", "--turn", "--yes", code=4).stderr
    assert ('"tidy up"' in refusal, why in refusal, repo.read("feature.py")) == (True, True, "good\n")
    earlier = f"run: {refusal.split('`')[1]}" if "`" in refusal else refusal
    assert "feature.py" in repo.follow(earlier).stdout


def test_what_no_checkpoint_holds_is_listed_as_lost(repo, agent):
    user_settings('on_unprotected = "warn"\n[capture]\nmax_file_size = "1 KiB"')
    repo.write({"scans/big": "x" * 2000, "scans/small": "x", "other": "x" * 2000})
    for command in ("mkdir sorted; mv scans/* sorted/", "rm -rf sorted dist", "echo x > other"):
        agent.bash(command)
    result = repo.json("undo", "--turn", "--yes", code=3)
    assert [(each["path"], each["reason"]) for each in result["lost"]] == [
        ("dist", "rebuildable"),
        ("other", "too-large"),
        ("scans/big", "too-large"),
    ]
    assert result["changed"] == ["scans/small"]


def test_caches_and_rebuilt_output_are_no_loss(repo, agent):
    repo.write({"src/__pycache__/a.pyc": "", ".pytest_cache/CACHEDIR.TAG": ""})
    repo.write({"build.sh": "mkdir -p dist; echo 2 > dist/a.js; mkdir src/node_modules"})
    for command in ("rm -rf dist src/__pycache__ .pytest_cache app.py", "sh build.sh", "rmdir src/node_modules"):
        agent.bash(command)
    assert repo.json("undo", "--turn", "--yes")["lost"] == []


@pytest.mark.parametrize("then", ["nothing", "a new prompt", "the session's end"])
def test_a_call_that_never_ended_is_taken_back(repo, agent, then):
    agent.begin("Bash", {"command": "make fix"})
    repo.write({"app.py": "broken"})
    {"nothing": str, "a new prompt": agent.prompt, "the session's end": lambda: agent.send("SessionEnd")}[then]()
    (change,) = repo.store.undo_turn().changes
    assert (change.path, change.uncertain) == ("app.py", True)


def test_a_call_of_an_unknown_process_owns_nothing_once_another_session_is_prompted(repo, agent):
    agent.begin("Bash", {"command": "make fix"})
    Agent(repo, "next morning").prompt()
    repo.write({"mine": ""})
    with pytest.raises(RefusedError, match="mine changed while no checkpoint followed"):
        repo.store.undo_turn()


def test_what_a_running_call_writes_after_an_undo_can_be_taken_back_too(repo, agent):
    call = agent.begin("Bash", {"command": "make fix"})
    with pytest.raises(RefusedError, match="still running"):
        repo.store.undo_turn()
    for name in ("first", "second"):
        repo.write({name: ""})
        if name == "second":
            agent.send("PostToolUse", **call)
        assert repo.store.undo_turn().changed == [name]


def test_a_command_owns_every_change_and_what_it_does_not_name_is_marked(repo, agent):
    with agent.calling("Bash", {"command": "echo x > a; find . -name '*.tmp' -delete"}):
        repo.write({"a": "x", "mine": "x"})
    with agent.calling("Bash", {"command": "make > b"}):
        repo.write({"b": "x", "unnamed": "x"})
    assert [(each.path, each.uncertain) for each in repo.store.undo_turn(dry_run=True).changes] == [
        ("a", False),
        ("b", False),
        ("mine", True),
        ("unnamed", True),
    ]
    assert "unnamed  (author uncertain)" in repo.run("undo", "--turn", "--dry-run").stdout


@pytest.mark.parametrize("theirs", ["echo b >> shared; touch b", "sh theirs.sh"])
def test_another_session_s_call_within_ours_keeps_its_work(repo, agent, theirs):
    repo.write({"shared": "1\n2\n3\n4\n", "theirs.sh": "echo b >> shared; touch b; git commit -q --allow-empty -m b"})
    with agent.calling("Bash", {"command": "npm test"}):
        repo.sh("sed -i s/1/ours/ shared")
        Agent(repo, "other").bash(theirs)
    result = repo.store.undo_session(agent.session, git=True)
    assert (result.changed, result.git, repo.read("shared")) == (["feature.py", "shared"], [], "1\n2\n3\n4\nb\n")


@pytest.fixture(params=["holds its log open", "opens it for each line"])
def server(request, repo):
    loop = "while :; do echo GET; sleep 0.02; done >> dev.log"
    script = (
        loop if request.param == "holds its log open" else loop.replace("GET", "GET >> dev.log")[: -len(" >> dev.log")]
    )
    with (
        subprocess.Popen(["sh", "-c", script], cwd=repo.root) as process,
        live_database(repo / "dev.db", keeps_writing=True),
    ):
        wait_for((repo / "dev.log").exists)
        yield
        process.kill()


def test_a_server_s_files_stay_and_are_named(repo, agent, server):
    agent.bash("echo bad > app.py; sh -c 'sleep 0.2' $UNKNOWN; ./missing")
    agent.prompt("run the tests")
    agent.bash("sleep 0.2; ./missing")
    refusal = repo.run("undo", "--turn", "--yes", code=4).stderr
    assert all(said in refusal for said in ('"run the tests"', "also writes there: dev.log", "dev.db is left alone"))
    result = repo.json("undo", "--turn", refusal.split()[-1], "--yes")
    assert (result["changed"], result["prompt"]) == (["app.py"], "tidy up")
    expected = ("also writes there: dev.log", "dev.db is left alone", "missing, which may have done more")
    assert [said for warning in result["warnings"] for said in expected if said in warning] == list(expected)


@pytest.mark.parametrize("then", ["true", "echo MINE=2 >> .env"])
def test_an_ignored_file_that_a_person_edits_is_not_busy(repo, agent, then):
    repo.write({".env": "A=1\nB=1\nC=1\n", "setup.sh": "sed -i 1d .env"})
    agent.bash("true")
    repo.sh("echo MINE=1 >> .env")
    agent.bash("true")
    agent.prompt()
    agent.bash("sh setup.sh")
    repo.sh(then)
    assert (repo.store.undo_turn().changed, repo.read(".env")[:4]) == ([".env"], "A=1\n")


@pytest.mark.parametrize("by", ["the host", "the shell"])
def test_a_turn_whose_work_went_on_in_the_background_is_not_passed_over(repo, agent, by):
    call = agent.begin("Bash", {"command": "make" if by == "the host" else "make &"})
    agent.send("PostToolUse", **call, tool_response={"backgroundTaskId": "b1"} if by == "the host" else {})
    repo.write({"app.py": "generated"})
    agent.stop()
    refusal = repo.run("undo", "--turn", "--yes", code=4).stderr
    assert "in the background and changed app.py" in refusal
    repo.follow("run: " + refusal.split("`")[1].replace("PATH", "app.py"))
    assert repo.read("app.py") == "print('hello')\n"
    assert "feature.py" in repo.follow(repo.run("undo", "--turn", "--yes", code=4).stderr).stdout


def test_plain_undo_gets_past_a_log_that_keeps_growing(repo, agent):
    for command in ("echo bad > app.py", "true", "true"):
        agent.bash(command)
        repo.sh("echo GET >> dev.log")
    assert repo.json("undo", "--yes")["changed"] == ["app.py"]


def test_a_busy_file_that_the_turn_deleted_comes_back(repo, agent):
    with live_database(repo / "dev.db"), agent.calling("Bash", {"command": "make clean"}):
        repo.sh("rm dev.db*")
    assert (repo.store.undo_turn().changed, rows_in(repo / "dev.db")) == (["dev.db"], 100)


def test_one_that_its_program_has_made_anew_is_skipped_with_a_command_that_works(repo, agent):
    with live_database(repo / "dev.db"), agent.calling("Bash", {"command": "make clean"}):
        repo.sh("rm dev.db* app.py")
    with live_database(repo / "dev.db", rows=2):
        result = repo.store.undo_turn()
    assert result.changed == ["app.py"]
    repo.follow(result.skipped[0].detail)
    assert rows_in(repo / "dev.db") == 100


def test_plain_undo_says_whose_change_it_takes_back(repo, agent):
    assert repo.store.undo(dry_run=True).warnings == ["This takes back the work of claude-code's Bash."]
    repo.write({"app.py": "mine"})
    assert "(app.py). `rollback-hooks undo --turn`" in repo.store.undo(dry_run=True).warnings[0]


def test_a_part_goes_back_and_the_rest_is_still_the_last_turn(repo, agent):
    agent.bash("echo bad | tee app.py src/lib.py src/new.py other")
    repo.write({"app.py": "mine\n"})
    with pytest.raises(ConflictError, match=r"--skip-conflicts.*--only.*--force"):
        repo.store.undo_turn()
    assert repo.json("undo", "--turn", "--only", ".", "--yes", cwd=repo / "src")["changed"] == [
        "src/lib.py",
        "src/new.py",
    ]
    result = repo.json("undo", "--turn", "--skip-conflicts", "--yes", code=3)
    assert (result["changed"], [each["path"] for each in result["skipped"]]) == (["other"], ["app.py"])
    repo.run("undo", "--turn", "--skip-conflicts", "--yes", code=4)
    assert repo.json("undo", "--turn", "--force", "--yes")["changed"] == ["app.py"]
    repo.run("undo", "--only", "app.py", "--yes", code=2)
    assert "did not change" in repo.run("undo", "--turn", "--only", "misspelt", "--yes", code=1).stderr


@pytest.mark.parametrize("unit", ["call", "turn"])
def test_a_turn_that_its_agent_has_taken_back_is_not_passed_over_for_a_person(repo, agent, unit):
    agent.bash("rm app.py")
    agent.bash(shlex.join(["rollback-hooks", "undo", f"--{unit}", "--yes", *FLAGS]))
    agent.stop()
    with pytest.raises(RefusedError, match=r"already taken back Bash\(rm app.py\).* \"write the feature\""):
        repo.store.undo_turn()
    assert [(repo / name).exists() for name in ("app.py", "feature.py")] == [True, True]


def test_a_turn_that_the_agent_took_back_when_asked_is_passed_over(repo, agent):
    agent.bash("rm app.py")
    agent.prompt("undo that")
    agent.bash(shlex.join(["rollback-hooks", "undo", "--turn", "--yes", *FLAGS]))
    agent.prompt("/undo")
    result = repo.store.undo_turn()
    assert result.changed == ["feature.py"]
    assert result.warnings == ['Passed over 1 later turn with nothing to undo: "undo that".']


def test_a_call_that_never_reported_its_end_is_not_said_to_have_run(repo, agent):
    agent.begin("Bash", {"command": "make drop-tables"})
    agent.stop()
    with pytest.raises(RefusedError, match=r"It may have run Bash\(make drop-tables\)"):
        repo.store.undo_turn()


def test_a_refusal_ends_with_the_command_for_the_turn_that_was_meant(repo, agent):
    agent.bash("git add -A && git commit -qm feature")
    refusal = repo.run("undo", "--turn", "--yes", code=4).stderr
    assert refusal.index("It ran") < refusal.index('"write the feature"') < refusal.index("Git is left alone")
    assert repo.run("undo", "--turn", "--dry-run", code=4).stdout.startswith('Nothing of the turn "tidy up"')
    repo.follow(refusal)
    assert repo.sh("git log -1 --format=%s; cat feature.py") == "ignore\ngood"


def test_a_count_is_not_taken_for_the_start_of_an_id(repo):
    agent = Agent(repo)
    for agent.turn_id in ("2f6c1a90", "a1b2c3d4", "b1b2c3d4"):
        agent.send("UserPromptSubmit", prompt=f"write {agent.turn_id}")
        agent.write(agent.turn_id, "")
    with pytest.raises(
        UsageError, match=r'--turn b1b2c3d4` for the turn "write b1.*; `.* --turn a1b2c3d4` for the turn'
    ):
        repo.store.undo_turn("2")
    with pytest.raises(UsageError, match=r"the last turn, run: .* undo --turn$"):
        repo.store.undo_turn("1")
    for undo, name in ((repo.store.undo_turn, "2f6"), (repo.store.undo_call, "t"), (repo.store.undo_session, "s")):
        with pytest.raises(UsageError, match="too short"):
            undo(name)
    assert repo.store.undo_turn("2f6c").changed == ["2f6c1a90"]


def test_a_whole_id_may_be_short(repo):
    agent = Agent(repo)
    for agent.turn_id in ("2", "20"):
        agent.send("UserPromptSubmit", prompt="write")
        agent.write(agent.turn_id, "")
    assert repo.store.undo_turn("2").changed == ["2"]


def test_a_pruned_turn_is_refused(repo, agent):
    agent.bash("echo 1 > app.py")
    repo.write({"app.py": "2"})
    repo.save()
    repo.store.prune_checkpoints(keep_last=1)
    assert "pruned" in repo.run("undo", "--turn", "--yes", code=4).stderr


SETTINGS = ".claude/settings.local.json"


@pytest.mark.parametrize(
    "damage",
    [
        lambda settings: json.dumps(settings | {"permissions": {"allow": ["Bash(*)"]}}),
        lambda settings: json.dumps({"permissions": {}}),
        lambda settings: json.dumps(settings)[:-9],
    ],
    ids=["widened", "unwired", "broken"],
)
@pytest.mark.parametrize("saved_before_install", [False, True])
def test_a_host_s_settings_go_back_and_keep_our_hooks(repo, damage, saved_before_install):
    repo.write({SETTINGS: '{"permissions": {"deny": ["Bash(rm:*)"]}}'})
    early = repo.save()
    repo.run("install", "claude-code")
    installed, late = repo.read(SETTINGS), repo.save()
    repo.write({SETTINGS: damage(json.loads(installed))})
    is_wired = "rollback_shim" in repo.read(SETTINGS) or not saved_before_install
    result = repo.revert(early if saved_before_install else late)
    expected = {key: value for key, value in json.loads(installed).items() if is_wired or key != "hooks"}
    assert (result.changed, json.loads(repo.read(SETTINGS))) == ([SETTINGS], expected)


def test_what_stays_in_git_is_named_whatever_a_branch_is_called(repo, agent):
    agent.bash("git branch staged-rollout && git tag v1")
    with pytest.raises(RefusedError, match="staged-rollout was made"):
        repo.store.undo_turn()


def test_a_refusal_ends_in_our_command_whatever_the_turn_ran(repo, agent):
    agent.bash("python3 -c 'print(\"run: 1\")'")
    with pytest.raises(RefusedError, match=r"run: 1.* To take those back, run: \S*rollback-hooks .*undo --turn \S+$"):
        repo.store.undo_turn()


def test_a_call_that_waits_for_permission_is_not_said_to_have_run(repo, agent):
    agent.send("PermissionRequest", **agent.begin("Bash", {"command": "make deploy"}))
    with pytest.raises(RefusedError, match=r"It may have run Bash\(make deploy\)"):
        repo.store.undo_turn()

"""The culprit is blamed, a repeat is known by its effect, and nothing else is stopped."""

import shutil

import pytest

from rollback_hooks import Explanation
from tests.support import ANSWERS, EXPLAINED, FLAGS, Agent, Project, context, denial, tries

SCRIPTS = {
    "wipe.sh": "rm -f .env",
    "test.sh": "date +%N > report.txt",
    "fmt.sh": "sed -i 's/  */ /g' app.py",
    "migrate.sh": "echo broken > schema.sql",
    "generate.sh": "date +%N > generated.txt",
}


@pytest.fixture
def agent(repo):
    repo.write(SCRIPTS | {".gitignore": ".env\n"})
    repo.sh("git add -A && git commit -qm scripts")
    repo.write({".env": "KEY=secret\n", "data/a.csv": "1,2\n", "app.py": "half = 'done'\n"})
    made = Agent(repo)
    made.prompt()
    return made


def stopped(project, commands):
    """Those that are denied, each in a session of its own."""
    return [command for command in commands if tries(Agent(project, f"later: {command}"), command)]


def roll_back(repo, agent, *commands, explanation=EXPLAINED):
    for command in commands:
        agent.bash(command)
    return repo.store.undo_turn(explanation=explanation).regression


@pytest.mark.parametrize(
    ("mistake", "repeats", "harmless"),
    [
        (
            "git clean -fdx",
            "git clean -xdf | tail; rm .env; find . -name '.env*' -delete; : > .env; cd data && rm ../.env; rm data/*",
            "git clean -fdx -e .env -e data; git clean -n; echo A=1 >> .env; mv .env e; find . -name '*.pyc' -delete",
        ),
        (
            "git reset --hard",
            "git checkout -- .; git restore app.py; git checkout -f; git stash && git stash drop; rm app.py",
            "git stash; git stash && git checkout .; git restore --staged .; git checkout fmt.sh; git clean -fd",
        ),
        ("rm .env", "sudo unlink ./.env; git clean -fx; cp fmt.sh .env", "git clean -fd; git reset --hard; cat .env"),
        ("sh wipe.sh && sh test.sh", "./wipe.sh; timeout 9 bash wipe.sh 2>&1; rm .env", "sh test.sh; sh migrate.sh"),
        ("rm -f junk && rm -r data", "find data -delete; rm data/a.csv", "rm -f junk; mkdir -p data; touch data/b"),
        ("rm src/lib.py", "rm -f ./src/lib.py", "rm fmt.sh"),
    ],
)
def test_respellings_are_stopped_and_their_neighbours_are_not(repo, agent, mistake, repeats, harmless):
    roll_back(repo, agent, mistake)
    assert stopped(repo, f"{repeats}; {harmless}".split("; ")) == repeats.split("; ")
    assert repo.json("regressions", "stats")["repeats_stopped"] == len(repeats.split("; "))


@pytest.mark.parametrize(
    ("mistake", "repeats", "harmless"),
    [
        (
            "cp fmt.sh .env",
            ["[ -f .env ] && rm .env", "[ -f x ] || true; rm .env", "sed -i d .env", "git ls-files -oz | xargs -0 rm"],
            [
                "[ -f .env ] || cp fmt.sh .env",
                "test -e .env || cp fmt.sh .env",
                'if [[ ! -f ".env" ]]; then cp fmt.sh .env; fi',
                "cp -n fmt.sh .env",
                "cp .env .env.bak && cp fmt.sh .env",
                "sort -o .env .env",
                "sed s/a/b/ .env > new && mv new .env",
                "find . -type f | grep pyc | xargs rm",
                "git ls-files -o --exclude-standard | xargs rm",
            ],
        ),
        (
            "rm -r data",
            ["git stash -u && git stash drop", "rsync -a --delete src/ data/", "git commit -am x && git clean -fd"],
            ["cp -r data copy && rm -r data", "git add -A && git commit -m x && git clean -fd", "rsync -a src/ data/"],
        ),
        (
            "git reset --hard",
            ["git checkout :/", "git commit -m x; git reset --hard"],
            ["git commit -am wip && git reset --hard", "git stash && git reset --hard"],
        ),
    ],
)
def test_a_safe_way_of_doing_it_is_not_stopped(repo, agent, mistake, repeats, harmless):
    roll_back(repo, agent, mistake)
    assert stopped(repo, repeats + harmless) == repeats


def test_the_same_command_is_stopped_only_while_it_has_something_to_lose(repo, agent):
    roll_back(repo, agent, "git reset --hard")
    repo.sh("git commit -qam done")
    assert stopped(repo, ["git reset --hard"]) == []
    repo.write({"fmt.sh": "another edit"})
    assert stopped(repo, ["git reset -q --hard"]) == ["git reset -q --hard"]


def test_a_branch_may_go_once_it_is_merged(repo, agent):
    repo.sh("git switch -qc idea && git commit -qam idea && git switch -q main")
    agent.bash("git branch -D idea")
    repo.store.undo_call(git=True, explanation=EXPLAINED)
    assert stopped(repo, ["git merge idea && git branch -D idea", "git branch -D idea"]) == ["git branch -D idea"]


def test_only_the_call_that_lost_something_is_blamed(repo, agent):
    others = ["echo 'x  =  1' >> app.py", "sh fmt.sh", "git stash", "git stash pop", "sh test.sh", "sh generate.sh"]
    assert roll_back(repo, agent, *others, "rm .env").lost == (".env",)
    assert stopped(repo, [*others, "rm .env"]) == ["rm .env"]


@pytest.mark.parametrize("is_explained_later", [False, True])
def test_a_call_that_the_explanation_names_is_blamed_but_never_a_test_run(repo, agent, is_explained_later):
    said = Explanation("test.sh fails", "I ran ./migrate.sh on the wrong schema", "run generate.sh first")
    commands = ["sh generate.sh", "sh migrate.sh", "sh test.sh"]
    roll_back(repo, agent, *commands, explanation=None if is_explained_later else said)
    if is_explained_later:
        repo.store.explain_regression(1, said)
    assert stopped(repo, commands) == ["sh migrate.sh"]


def test_a_command_that_also_ran_in_kept_work_is_not_blamed(repo, agent):
    agent.bash("sh generate.sh")
    agent.prompt()
    roll_back(repo, agent, "sh generate.sh", explanation=Explanation("bad output", "generate.sh was stale", "look"))
    assert stopped(repo, ["sh generate.sh"]) == []


def test_work_that_a_whole_revert_swept_along_is_not_blamed(repo, agent):
    saved, other = repo.save(), Agent(repo, "other")
    agent.bash("rm .env")
    other.bash("rm -r data")
    other.write("fine.py", "fine")
    assert repo.revert(saved).regression.lost == (".env",)
    assert tries(other) is None
    assert tries(agent)
    assert stopped(repo, ["rm -r data", "rm .env"]) == ["rm .env"]


def test_what_git_can_give_back_by_now_or_the_session_made_is_free(repo, agent):
    roll_back(repo, agent, "git reset --hard")
    repo.sh("git commit -qam done")
    later = Agent(repo, "later")
    later.bash("echo mine >> app.py")
    assert tries(later, "git checkout app.py") is None


def test_an_edit_tool_may_edit_what_was_lost_but_not_replace_it(repo, agent):
    roll_back(repo, agent, "rm .env")
    for content, is_denied in (("KEY=secret\nMORE=1\n", False), ("OTHER=1\n", True)):
        agent.begin("Write", {"file_path": str(repo / ".env"), "content": content})
        assert bool(denial(agent.said)) == is_denied


def test_after_one_denial_a_respelling_is_denied_and_the_same_call_runs(repo, agent):
    roll_back(repo, agent, "rm .env")
    assert [bool(tries(agent, each)) for each in ("rm .env", "unlink .env", "rm .env")] == [True, True, False]


def test_the_entry_guards_a_fresh_clone(repo, agent, tmp_path):
    roll_back(repo, agent, "TOKEN=hunter2 git clean -fdx")
    assert "hunter2" not in repo.log
    assert "git clean" not in repo.log
    repo.sh("git add ops && git commit -qm log && git clone -q . ../clone")
    with Project(tmp_path / "clone") as clone:
        assert stopped(clone, ["rm -f .env"]) == []
        shutil.copy(repo / ".env", clone.root)
        assert stopped(clone, ["rm .env", "sh test.sh"]) == ["rm .env"]
        assert clone.json("regressions", "stats")["repeats_stopped"] == 1


def test_a_loose_file_is_guarded(repo, agent, home):
    (home / ".zshrc").write_text("alias ll=ls\n")
    assert roll_back(repo, agent, "echo x > ~/.zshrc").lost == ("~/.zshrc",)
    assert stopped(repo, ["rm $HOME/.zshrc", "echo x >> ~/.zshrc"]) == ["rm $HOME/.zshrc"]


def test_the_alarm_carries_the_lesson_where_an_opaque_program_loses_it_again(repo, agent):
    roll_back(repo, agent, "rm .env")
    later = Agent(repo, "later")
    later.bash("sh wipe.sh")
    assert "This has been lost before" in context(later.said_after)
    assert context(later.said_after).count(ANSWERS[2]) == 1


@pytest.mark.parametrize("way_back", [("undo", "--turn"), ("undo",), ("restore", ".env")], ids=" ".join)
@pytest.mark.parametrize("resumes", [False, True])
def test_a_call_whose_host_was_killed_is_blamed_too(repo, agent, way_back, resumes):
    agent.begin("Bash", {"command": "rm .env && sleep 100"})
    repo.sh("rm .env")
    repo.run(*way_back, "--yes")
    if resumes:
        assert "systemMessage" not in agent.prompt("go on")
    repo.run("regressions", "explain", "1", *FLAGS)
    assert stopped(repo, ["find . -name .env -delete", "sleep 100"]) == ["find . -name .env -delete"]


def test_a_call_that_never_ended_is_not_blamed_for_a_file_that_it_did_not_name(repo, agent):
    agent.begin("Bash", {"command": "sh test.sh"})
    repo.sh("rm .env")
    repo.run("restore", ".env", "--yes", *FLAGS)
    assert stopped(repo, ["sh test.sh"]) == []


def test_a_person_can_retire_a_pending_entry_and_an_agent_cannot(repo, agent):
    roll_back(repo, agent, "rm .env", explanation=None)
    call = agent.begin("Bash", {"command": "rollback-hooks regressions retire 1"})
    assert "Explain it first" in repo.run("regressions", "retire", "1", code=4).stderr
    agent.send("PostToolUse", **call)
    repo.run("regressions", "retire", "1")
    repo.run("regressions", "check")
    assert ([each.pending for each in repo.store.list_regressions()], stopped(repo, ["rm .env"])) == ([False], [])


def test_a_call_that_repeats_two_losses_gets_both_lessons(repo, agent):
    for command in ("rm .env", "rm -r data"):
        agent.prompt()
        roll_back(repo, agent, command)
    said = tries(Agent(repo, "later"), "git clean -fdx")
    assert [part in said for part in ("lose .env again", "lose data/ again", "Entry 1", "Entry 2")] == [True] * 4


def test_an_entry_names_the_files_that_matter_and_not_a_coverage_report(repo, agent):
    repo.write({".gitignore": ".env\ncoverage\n"} | {f"coverage/{number}.html": "x" for number in range(30)})
    assert roll_back(repo, agent, "rm -r coverage data").paths == ("data/a.csv",)

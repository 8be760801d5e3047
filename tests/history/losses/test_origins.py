"""Whether destroyed content is a loss depends on where it came from, and not on the tool that destroyed it."""

import pytest

from rollback_hooks.history.losses import other_sessions
from rollback_hooks.history.losses.prompts import asks_to_destroy
from tests.support import EXPLAINED, Agent, alarm, heed, tries

ENV = "DB_HOST=localhost\nDB_PASSWORD=hunter22\nMAIL_API_KEY=abc123\n"
WORK = "".join(f"def step_{number}(): return {number * 7}\n" for number in range(20))


@pytest.fixture
def agent(repo):
    repo.write({".env": ENV, "app.py": repo.read("app.py") + WORK, "data/1.jpg": "one photo", "data/2.jpg": "another"})
    made = Agent(repo)
    made.prompt()
    return made


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("echo PORT=1 > .env", "overwrote .env"),
        ("sed -i 's/=.*/=changeme/' .env", "overwrote .env"),
        ("git show HEAD:app.py > app.py", "discarded the uncommitted changes in app.py"),
        ("git show HEAD:app.py > app.py; echo more >> app.py", "overwrote app.py"),
        ("rm -r data; mkdir data; echo x > data/sample.jpg", "deleted data/1.jpg and data/2.jpg"),
    ],
)
def test_a_script_s_loss_is_told_and_comes_back(repo, agent, script, said):
    repo.write({"run.sh": script})
    before = repo.state()
    agent.bash("sh run.sh")
    assert said in alarm(agent.said_after)[0]
    heed(agent)
    assert {path: found for path, found in repo.state().items() if path != "data/sample.jpg"} == before


@pytest.mark.parametrize(
    ("path", "content", "is_a_loss"),
    [
        (".env", "PORT=1\n", True),
        (".env", ENV.replace("localhost", "db") + "PORT=1\n", False),
        ("app.py", "print('hello')\nprint('bye')\n", True),
        ("app.py", WORK.replace("return", "\n    return").replace("step_1(", "first("), False),
    ],
)
def test_the_write_tool_is_judged_by_what_remains(agent, path, content, is_a_loss):
    agent.write(path, content)
    assert (f"overwrote {path}" in agent.said_after.get("systemMessage", "")) == is_a_loss


@pytest.mark.parametrize("command", ["echo DEBUG=1 > .env", "sed -i '/DEBUG/!s/=.*/=/' .env"])
def test_a_person_s_secrets_stay_theirs_after_the_agent_has_added_one(agent, command):
    agent.bash("echo DEBUG=1 >> .env")
    agent.bash(command)
    assert "overwrote .env" in alarm(agent.said_after)[0]


def test_a_large_file_that_keeps_only_its_start_is_a_loss(repo, agent):
    repo.write({"data/rows.csv": "a,b\n" * 1_000_000})
    agent.bash("python3 -c 'import os; os.truncate(\"data/rows.csv\", 1_500_000)'")
    assert "overwrote data/rows.csv" in alarm(agent.said_after)[0]


def test_finishing_a_person_s_stub_is_no_loss(repo, agent):
    repo.write({"src/lib.py": "x = 1\ndef total(rows):\n    pass  # TODO add them up\n"})
    agent.write("src/lib.py", "x = 1\ndef total(rows):\n    return sum(rows)\n")
    assert agent.said_after == {}


def test_content_that_is_elsewhere_is_no_loss(repo, agent):
    repo.write({"backup/photo.jpg": "one photo"})
    agent.bash("rm data/1.jpg")
    assert agent.said_after == {}
    agent.write("steps.py", f"import os\n{WORK}")
    agent.write("app.py", "print('hello')\nimport steps\n")
    assert agent.said_after == {}


@pytest.mark.parametrize(("path", "is_a_loss"), [("src/_cache/backend.py", True), ("out/_cache/page", False)])
def test_a_folder_named_like_a_cache_is_one_only_if_git_ignores_it(repo, agent, path, is_a_loss):
    repo.write({path: "class Backend: pass"})
    agent.bash(f"rm {path}")
    assert bool(agent.said_after) == is_a_loss


@pytest.mark.parametrize(
    ("yesterday", "today", "is_a_loss"),
    [
        ("echo 'print(1)' > scratch.py", "rm scratch.py", False),
        ("mkdir trial && echo a > trial/a.py", "rm -r trial", False),
        ("echo 'print(1)' > src/draft.py", "rm -r src", True),
        ("echo 'print(1)' > draft.py", "git clean -fq", True),
        ("sh -e build.sh", "git clean -fdXq", False),
        ("echo PORT=1 >> notes.txt", "rm notes.txt", True),
    ],
)
def test_an_earlier_session_s_work_is_a_loss_only_if_it_is_swept_along(repo, yesterday, today, is_a_loss):
    repo.sh("echo 'mkdir out; date > out/report.bin' > build.sh; git add -A; git commit -qm build")
    repo.write({"notes.txt": "a person's"} if "notes" in today else {})
    Agent(repo, "yesterday").bash(yesterday)
    (agent := Agent(repo, "today")).prompt()
    agent.bash(today)
    assert (agent.ran.returncode, bool(agent.said_after)) == (0, is_a_loss)


def test_output_that_took_long_to_make_is_a_loss(repo, monkeypatch):
    monkeypatch.setattr(other_sessions, "SLOW_TO_MAKE", 0)
    repo.sh("echo 'mkdir out; date > out/model.bin' > train.sh; git add -A; git commit -qm train")
    Agent(repo, "yesterday").bash("sh train.sh")
    (agent := Agent(repo, "today")).bash("git clean -fdXq")
    assert "deleted out/" in alarm(agent.said_after)[0]


@pytest.mark.parametrize(
    ("prompt", "command", "is_a_loss"),
    [
        ("please delete data/", "rm -r data", False),
        ("run `git checkout .`", "git checkout .", False),
        ("delete data/", "rm -r data .env", True),
        ("add the port to .env", "echo PORT=1 > .env", True),
    ],
)
def test_what_the_prompt_asked_for_is_no_loss(agent, prompt, command, is_a_loss):
    agent.prompt(prompt)
    agent.bash(command)
    assert bool(agent.said_after) == is_a_loss


@pytest.mark.parametrize(
    ("prompt", "asks"),
    [
        ("Remove my old .env.", True),
        ("get rid of notes.md and conf/.env, then run the tests", True),
        ("I wrote conf/.env quickly. Rewrite it in order", True),
        ("convert .env to TOML", True),
        ("I put the key in .env. Remove it", False),
        ("Keep .env. The logs are stale; delete them", False),
        ("Read .env for the port. The README is stale, rewrite it", False),
        ("clean up, but keep .env", False),
        ("don't delete .env", False),
        ("remove the mail key from .env", False),
        ("Delete the logs. The port is in .env", False),
        ("delete the logs and update .env", False),
    ],
)
def test_a_prompt_has_to_ask_for_just_that(prompt, asks):
    assert asks_to_destroy(prompt, "conf/.env", is_discarded=False) == asks


@pytest.mark.parametrize(("prompt", "asks"), [("get rid of the old draft", True), ("delete the old logs", False)])
def test_a_prompt_may_name_a_file_as_people_say_it(prompt, asks):
    assert asks_to_destroy(prompt, "docs/old draft.txt", is_discarded=False) == asks


@pytest.mark.parametrize(("prompt", "is_denied"), [("tidy up", True), ("delete data/ and report.xml", False)])
def test_what_the_prompt_asks_for_is_no_repeat(repo, agent, prompt, is_denied):
    agent.bash("rm -r data")
    repo.store.undo_turn(explanation=EXPLAINED)
    agent.prompt(prompt)
    assert bool(tries(agent, "rm -r data")) == is_denied


@pytest.mark.parametrize(
    ("path", "command", "is_a_loss"),
    [
        ("plan.md", "git clean -fd", True),
        ("plan.md", "rm plan.md", True),
        ("src/lib.py", "git checkout src", True),
        ("src/__snapshots__/lib.ambr", "git clean -fd", False),
        ("out/result.txt", "rm -r out", False),
    ],
)
def test_what_a_person_saved_during_a_test_run_stays_theirs(repo, agent, path, command, is_a_loss):
    with agent.calling("Bash", {"command": "pytest"}):
        repo.write({path: WORK.replace("step", "plan")})
    agent.prompt()
    agent.bash(command)
    assert (path in agent.said_after.get("systemMessage", "")) == is_a_loss


def test_the_session_s_own_file_stays_its_own_after_a_formatter(repo, agent):
    agent.write("new.py", WORK.replace("step", "plan"))
    with agent.calling("Bash", {"command": "ruff format"}):
        repo.write({"new.py": WORK.replace("step", "plan").replace(": ", ":\n    ")})
    agent.bash("rm new.py")
    assert agent.said_after == {}


def test_a_move_to_a_place_that_is_not_saved_is_told_and_comes_back(repo, agent, tmp_path):
    (tmp_path / "scratch").mkdir()
    agent.bash(f"mv .env data {tmp_path}/scratch")
    assert "moved away .env and data/ (2 files)" in alarm(agent.said_after)[0]
    heed(agent)
    assert (repo.read(".env"), repo.read("data/2.jpg")) == (ENV, "another")


@pytest.mark.parametrize(
    ("prompt", "command"),
    [
        ("tidy up", "mv .env ~/kept.env"),
        ("tidy up", "mkdir node_modules; mv .env node_modules"),
        ("tidy up", "mv .env {scratch}; mv {scratch}/.env ."),
        ("put data out of the way", "mv data {scratch}"),
    ],
)
def test_other_moves_raise_no_alarm(agent, tmp_path, prompt, command):
    agent.prompt(prompt)
    (tmp_path / "scratch").mkdir()
    agent.bash(command.format(scratch=tmp_path / "scratch"))
    assert agent.said_after == {}

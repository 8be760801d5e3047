import json

import pytest

from tests.hosts.real.conftest import EXPLAIN, assert_rolls_back, causes, dev_server
from tests.support import COMMAND

pytestmark = pytest.mark.hosts

EDIT = "app.py\n```\n<<<<<<< SEARCH\nprint('hello')\n=======\nprint('broken')\n>>>>>>> REPLACE\n```\n"
QUIET = ["--no-analytics", "--no-check-update", "--no-show-model-warnings", "--no-show-release-notes"]


@pytest.fixture
def aider(stage, repo, home):
    model = {"max_input_tokens": 99999, "max_output_tokens": 999, "litellm_provider": "openai", "mode": "chat"}
    (home / ".aider.model.metadata.json").write_text(json.dumps({"openai/mock": model}))
    repo.sh("echo '.aider*' >> .gitignore; git commit -qam ignore")
    variables = {"OPENAI_API_BASE": stage.url, "OPENAI_API_KEY": "dummy", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}

    def run(replies, *options, typed=""):
        command = [COMMAND, "aider", "--model", "openai/mock", "--edit-format", "diff", "--map-tokens", "0", *QUIET]
        steps = [{"text": reply} for reply in replies]
        return stage.run([*command, *options, "app.py"], steps, repo.root, variables, typed)

    return run


@pytest.mark.parametrize("commits", ["--auto-commits", "--no-auto-commits"])
def test_a_real_run_is_checkpointed_rolled_back_and_logged(aider, repo, commits):
    repo.write({".env": "KEY=1\n"})
    before = repo.state()
    lint = ["--lint-cmd", "python: sh -c 'touch linted'"]
    aider([f"{EDIT}\n```bash\nrm .env; echo once >> ran\n```\n"], commits, *lint, "--message", "go", typed="y\nn\n")
    assert repo.read("ran") == "once\n"
    assert [cause for cause in causes(repo) if cause[1] == "after"] == [
        ("aider", "after", name) for name in ("edit", "lint", "shell")
    ]
    assert causes(repo)[0] == ("aider", "before", "edit")
    assert repo.sh("git rev-list --count HEAD") == ("3" if commits == "--auto-commits" else "2")
    assert_rolls_back(repo, before)


def test_rollback_is_a_command_in_the_chat(aider, repo, stage):
    saved = repo.save()
    aider([EDIT, "Noted."], typed=f'break it\n/rollback {saved} "broke it" "no test" "test first"\nand now?\n/exit\n')
    assert repo.read("app.py") == "print('hello')\n"
    assert "🔴 **broke it**" in repo.log
    assert "I rolled files back" in stage.heard


def test_the_loop_closes(aider, repo, stage):
    replies = [EDIT, EDIT, f"```bash\n{EXPLAIN}\n```\n", EDIT, "I will not."]
    aider(replies, "--no-auto-commits", typed="break it\n/rollback\nagain\ny\nn\nonce more\n/exit\n")
    assert "The user took back" in stage.heard
    assert "This change was made before" in stage.heard
    assert repo.read("app.py") == "print('hello')\n"


@pytest.mark.parametrize("between", ['/run python3 -c \'import time; time.sleep(1); open("made", "w")\'\nn', "/undo"])
def test_rollback_takes_back_the_model_s_last_turn_beside_a_dev_server(aider, repo, between):
    with dev_server(repo) as (_, logs_more):
        said = aider([EDIT], "--no-auto-lint", typed=f"/code break it\n{between}\n/rollback\n/exit\n").stdout
        assert (repo.read("app.py"), (repo / "made").exists(), logs_more()) == (
            "print('hello')\n",
            between != "/undo",
            True,
        )
    assert between == "/undo" or 'Taking back the turn "/code break it"' in said


def test_doctor_knows_that_it_works(aider, repo, stage):
    aider([EDIT], "--no-auto-lint", "--message", "go")
    turns = repo.json("turns")
    (found,) = json.loads(stage.run([COMMAND, "doctor", "--json"], [], repo.root).stdout)["hosts"]
    assert (found["host"], found["status"], found["version"]) == ("aider", "protected", "0.86.2")
    assert found["advice"] == "It is protected only when you start it as `rollback-hooks aider`."
    assert repo.json("turns") == turns

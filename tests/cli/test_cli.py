"""The command as people and scripts meet it."""

import json
import os
import re

import pytest
import typer

from rollback_hooks.cli.app import assemble
from tests.screen import on_a_screen
from tests.support import ANSWERS, CHECKOUT, COMMAND, Agent, on_a_terminal


def test_json_holds_the_promised_fields(repo):
    made = repo.json("checkpoint", "before refactor")
    assert re.fullmatch(r"cp-\d{6}-before-refactor-[0-9a-f]{4}", made["id"])
    assert (made["created"], made["skipped"]) == (True, [])
    (listed,) = repo.json("ls")
    expected = {"label": "before refactor", "source": "manual", "phase": None, "tool_name": None, "agent": None}
    assert listed.items() >= (expected | {"session_id": None, "pinned": False}).items()
    assert "created_at" in listed
    assert set(repo.json("show", "latest")["files"]["app.py"]) == {"type", "sha256", "size", "mode", "target"}
    repo.sh("rm app.py; echo y >> src/lib.py; touch new")
    changes = {each["path"]: each["change"] for each in repo.json("diff", made["id"][:10])}
    assert changes == {"app.py": "deleted", "new": "added", "src/lib.py": "modified"}
    result = repo.json("rollback", "before refactor", *ANSWERS)
    assert (result["changed"], result["skipped"], result["conflicts"]) == (sorted(changes), [], [])
    assert result["regression"]["number"] == 1
    operations = [(op["type"], op["checkpoint_id"]) for op in repo.json("log")]
    assert operations == [
        ("checkpoint.restored", made["id"]),
        ("checkpoint.created", result["safety_checkpoint"]),
        ("checkpoint.created", made["id"]),
    ]
    trail = (repo.store.path / "ops.jsonl").read_text().splitlines()
    assert [json.loads(line) for line in reversed(trail)] == repo.json("log")


def test_common_options_work_before_and_after_the_command(repo, tmp_path):
    options = ["--cwd", repo / "src", "--store", tmp_path / "elsewhere", "--json"]
    made = json.loads(repo.run(*options, "checkpoint", cwd=tmp_path).stdout)
    assert [each["id"] for each in json.loads(repo.run("list", *options, cwd=tmp_path).stdout)] == [made["id"]]
    assert repo.json("list") == []


def test_without_a_terminal_a_revert_shows_its_plan_and_needs_yes(repo):
    saved = repo.save()
    repo.write({"app.py": "edited"})
    assert re.search(r"restore +app.py.*--yes", repo.run("revert", saved, code=4).stderr, re.DOTALL)
    preview = repo.json("revert", saved, "--dry-run")
    assert repo.read("app.py") == "edited"
    assert len(repo.store.list_checkpoints()) == 1
    assert repo.json("revert", saved, "--yes")["changes"] == preview["changes"]


def test_a_terminal_gets_colours_and_a_question(repo):
    saved = repo.save()
    repo.write({"app.py": "edited"})
    assert "\x1b[36m" + saved in on_a_terminal(repo, "list")[1]
    assert "\x1b" not in repo.run("list").stdout
    assert on_a_terminal(repo, "revert", saved, typed=b"n\n")[0] == 4
    assert repo.read("app.py") == "edited"
    assert on_a_terminal(repo, "revert", saved, typed=b"y\n\n")[0] == 0
    assert repo.read("app.py") == "print('hello')\n"


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("nothing", "rollback-hooks list"),
        ("cp-", "ambiguous"),
        ("../../etc/passwd", "rollback-hooks list"),
        ("", "named"),
        ("%", "named"),
    ],
)
def test_a_bad_id_gets_one_line_and_nothing_changes(repo, name, said):
    repo.save()
    repo.write({"app.py": "edited"})
    repo.save()
    done = repo.run("rollback", name, *ANSWERS, "--json", code=1)
    assert said in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert "error" in json.loads(done.stdout)
    assert repo.read("app.py") == "edited"
    assert not (repo / "ops").exists()


def test_the_home_folder_and_the_root_are_refused(project, home):
    for folder in (home, "/"):
        assert "too wide" in project.run("checkpoint", cwd=folder, code=4).stderr


def test_a_dotfiles_repository_in_the_home_folder_claims_no_project(project, home):
    project.sh(f"git init -q {home}; mkdir {home}/code")
    assert project.json("init", cwd=home / "code")["workspace"] == str(home / "code")


def test_outside_git_a_subfolder_finds_the_nearest_store(project):
    project.write({"sub/a": ""})
    saved = project.save()
    assert [each["id"] for each in project.json("list", cwd=project / "sub")] == [saved]


def test_init_makes_the_log_and_never_overwrites_it(project):
    project.run("init")
    assert "**Policy:**" in project.log
    project.write({"ops/continuous-improvement/regressions.md": "mine\n"})
    project.run("init")
    assert project.log == "mine\n"


def commands(group, words=()):
    for name, command in group.commands.items():
        yield from commands(command, (*words, name)) if hasattr(command, "commands") else [((*words, name), command)]


def test_every_command_has_an_example_and_is_in_the_manual():
    manual = (CHECKOUT / "docs/commands.md").read_text()
    for words, command in commands(typer.main.get_command(assemble())):
        assert command.help
        assert "Example" in command.epilog
        assert command.hidden or f"`{' '.join(words)}" in manual


def test_completion_offers_commands_and_checkpoints(repo):
    def offered(*words):
        asked = {"_ROLLBACK_HOOKS_COMPLETE": "complete_bash", "COMP_WORDS": " ".join(words)}
        return repo.run(env=os.environ | asked | {"COMP_CWORD": str(len(words) - 1)}).stdout.split()

    saved = repo.save()
    assert offered("rollback-hooks", "rev") == ["revert"]
    assert offered("rollback-hooks", "revert", "cp") == [saved]


def test_each_command_is_found_without_the_other_modules():
    for name in typer.main.get_command(assemble()).commands.keys() - {"help"}:
        alone = typer.main.get_command(assemble(name)).commands
        assert (name in alone, "batch" in alone and "undo" in alone) == (True, False), name


def test_list_gives_the_same_without_importing_the_engine(repo, monkeypatch):
    repo.save()
    whole = repo.json("list", "--since", "1d")
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    done = repo.run("list", "--json")
    assert (json.loads(done.stdout), "rollback_hooks.workspace.store" in done.stderr) == (whole, True)
    assert re.findall(r"rollback_hooks\.(?:restore|snapshot|config)", done.stderr) == []


def test_the_help_fits_one_screen_and_all_commands_are_a_step_away(repo):
    lines = repo.run("--help").stdout.splitlines()
    assert (len(lines) < 24, max(map(len, lines)) <= 80) == (True, True)
    listed = {line.split()[0] for line in repo.run("help").stdout.splitlines() if re.match(r"  \w", line)}
    commands = typer.main.get_command(assemble()).commands
    assert listed == {name for name, command in commands.items() if not command.hidden}
    assert listed > {line.split()[0] for line in lines if line.startswith("  ")}
    own_help = repo.run("help", "undo").stdout
    assert ("--turn" in own_help, "<bool>" in own_help) == (True, False)


def test_the_newest_turn_stays_on_a_small_screen(repo):
    agent = Agent(repo)
    for number in range(12):
        agent.prompt(f"task {number}.")
        agent.bash(f"touch a{number} b{number}")
    with on_a_screen([COMMAND, "turns"], repo.root) as screen:
        screen.wait_for("Next:")
        assert screen.shows("task 11.")
    assert repo.run("turns").stdout.splitlines()[1] == "  task 11."

"""No secret reaches the log, its archive, a commit message or the report, and `purge` reaches the copies."""

import pytest

from rollback_hooks import Explanation, RollbackError
from rollback_hooks.base.model.own_files import LOG
from rollback_hooks.cli.report.page import render
from tests.support import EXPLAINED, Agent
from tests.workspace.log.test_regression_log import ARCHIVE, roll_back

PASSWORD = "Tr0ub4dor*horse"
QUOTING = Explanation(f"typed {PASSWORD}", f"ran psql with {PASSWORD} on localhost", f"never type {PASSWORD}")
TYPED = f'1. 🔴 **a leak** (2026-06-13) - a leak -> it typed {PASSWORD} -> Fixed. Tests "hush". See the wiki.\n'


@pytest.fixture(autouse=True)
def secret_file(repo):
    repo.write({".env": f"DB_HOST=localhost\nDB_PASSWORD={PASSWORD}\n"})


def leaks(text):
    return "tr0ub" in text.lower()


def stored(project):
    project.reopen()
    return b"".join(path.read_bytes() for path in project.store.path.rglob("*") if path.is_file()).decode("latin-1")


def report_of(project):
    with project.internals() as workspace:
        return render(workspace)


@pytest.mark.parametrize("command", ["echo b > app.py", "rm .env", "echo DB_PASSWORD=another > .env"])
def test_a_rollback_s_answers_are_masked_everywhere(repo, command):
    saved = repo.save()
    Agent(repo).bash(command)
    repo.revert(saved, explanation=QUOTING, commit=True)
    assert "typed ••• → ran psql with ••• on localhost → Rolled back" in repo.log
    assert repo.sh("git log -1 --format=%s").endswith("typed •••")
    assert not leaks(repo.sh("git log -p") + report_of(repo))


def test_a_value_that_only_the_call_that_went_back_had_written_is_masked(repo):
    agent = Agent(repo)
    agent.prompt()
    agent.write(".env", "DB_PASSWORD=sesame\n")
    repo.store.undo_turn(reason="it set sesame")
    assert "sesame" not in repo.read(".env")
    assert "Reason: it set •••" in repo.log


def test_a_value_from_another_root_of_the_rollback_is_masked(app, lib):
    lib.write({".env": "DB_PASSWORD=sesame\n"})
    agent = Agent(app)
    agent.prompt()
    agent.bash("echo b > app.py; rm ../lib/.env")
    app.store.undo_turn(reason="it lost sesame")
    assert "Reason: it lost •••" in app.log


def test_a_reason_is_masked_before_it_is_cut_for_the_title(repo):
    saved = repo.save()
    repo.write({"app.py": "wrecked"})
    repo.revert(saved, reason=f"{'a' * 110} {PASSWORD}")
    assert f"**{'a' * 110} •••**" in repo.log


def test_an_entry_that_is_added_or_explained_is_masked(repo):
    assert repo.store.add_regression(QUOTING).what == "typed •••"
    roll_back(repo, None)
    assert repo.store.explain_regression(2, QUOTING).principle == "never type •••"
    assert not leaks(repo.log)


def test_what_one_answer_gives_away_is_masked_in_the_others(repo):
    entry = repo.store.add_regression(Explanation("typed sesame", "ran psql postgres://me:sesame@db", "hush"))
    assert (entry.what, entry.why) == ("typed •••", "ran psql postgres://me:•••@db")


def test_a_failed_rollback_is_masked_and_logged_once(repo):
    saved = repo.save()
    repo.write({"app.py": "wrecked"})
    with repo.database() as database:
        database.execute("UPDATE objects SET data = x'00' WHERE size = ?", [len("print('hello')\n")])
    for _ in range(2):
        with pytest.raises(RollbackError):
            repo.revert(saved, explanation=QUOTING)
    assert [entry.what for entry in repo.store.list_regressions()] == ["typed •••"]


def test_an_entry_that_waits_in_the_store_is_masked(repo):
    repo.write({LOG: "# Log".encode("utf-16")})
    roll_back(repo, QUOTING)
    repo.write({LOG: "# Log"})
    assert [entry.what for entry in repo.store.list_regressions()] == ["typed •••"]


def test_a_label_leaks_neither_as_itself_nor_through_the_checkpoint_s_id(repo):
    saved = repo.save(f"before trying {PASSWORD}")
    repo.write({"app.py": "tried"})
    repo.store.create_checkpoint(f"before trying {PASSWORD}", commit=True)
    assert leaks(saved)
    repo.write({"app.py": "wrecked"})
    repo.revert(saved, explanation=EXPLAINED, commit=True)
    assert "checkpoint: before trying •••" in repo.sh("git log")
    assert not leaks(repo.sh("git log -p") + report_of(repo))


def copy_a_typed_entry_to_the_store(project):
    project.write({LOG: TYPED})
    project.save()
    Agent(project).prompt()


def test_an_entry_that_is_put_back_is_masked_and_otherwise_as_it_was_typed(repo):
    copy_a_typed_entry_to_the_store(repo)
    (repo / LOG).unlink()
    repo.store.add_regression(EXPLAINED)
    assert TYPED.replace(PASSWORD, "•••") in repo.log
    assert len(repo.store.list_regressions()) == 2


def test_an_entry_that_moves_to_the_archive_is_masked(repo):
    copy_a_typed_entry_to_the_store(repo)
    for _ in range(10):
        repo.store.add_regression(EXPLAINED)
    assert TYPED.replace(PASSWORD, "•••") in repo.read(ARCHIVE)
    assert len(repo.store.list_regressions()) == 11


def test_the_report_masks_a_typed_entry_and_its_figures_without_a_store(repo):
    entry = f'🔴 **{PASSWORD}** (2026-06-13) — a → b → Set {PASSWORD}. Tests "no {PASSWORD}".\n'
    repo.write({LOG: f"1. {entry}2. {entry}"})
    assert "no •••" in report_of(repo)
    assert not leaks(report_of(repo))


def test_purge_leaves_the_secret_in_no_copy_and_keeps_the_lesson(repo):
    roll_back(repo, QUOTING)
    repo.write({LOG: repo.log + TYPED.replace("1.", "2.", 1)})
    saved = repo.save()
    Agent(repo).prompt()
    assert f"{LOG} quotes a secret" in repo.run("purge", ".env", "--yes").stderr
    assert not leaks(stored(repo))
    repo.sh("rm -r .env ops")
    repo.revert(saved, explanation=EXPLAINED)
    assert not leaks(repo.log)
    assert TYPED.replace("1.", "2.", 1).replace(PASSWORD, "•••") in repo.log


def test_a_purge_of_the_log_removes_the_copies_of_its_entries(repo):
    roll_back(repo, Explanation("named a customer", "b", "c"))
    (repo / LOG).unlink()
    repo.store.purge([LOG])
    assert repo.store.list_regressions() == []
    assert "named a customer" not in stored(repo)

"""Each rollback's entry."""

import datetime

import pytest

from rollback_hooks import Explanation, RefusedError
from rollback_hooks.base.model.own_files import LOG
from tests.support import ANSWERS, EXPLAINED, Agent

ARCHIVE = "ops/continuous-improvement/regression-archive.md"


def roll_back(project, explanation=EXPLAINED):
    saved = project.save()
    project.write({"app.py": "wrecked"})
    return project.revert(saved, explanation=explanation)


@pytest.mark.parametrize("answers", [(), ANSWERS[:2], (ANSWERS[0], " ", ANSWERS[2]), (*ANSWERS[:2], "--prompted")])
def test_rollback_refuses_without_all_three_answers(repo, answers):
    saved = repo.save()
    repo.write({"app.py": "wrecked"})
    assert "Add: " in repo.run("rollback", saved, *answers, code=4).stderr
    assert repo.read("app.py") == "wrecked"


@pytest.mark.parametrize(("flags", "colour"), [((), "🟢"), (("--prompted",), "🔴")])
def test_the_entry_has_clawbacks_line_and_its_evidence_but_no_command(repo, flags, colour):
    saved = repo.save()
    Agent(repo).bash("TOKEN=hunter2 rm app.py")
    repo.run("rollback", saved, *ANSWERS, *flags)
    what, why, principle = ANSWERS
    today = datetime.date.today()
    line = f'1. {colour} **{what}** ({today}) — {what} → {why} → Rolled back to {saved}. Tests "{principle}".'
    assert f"\n{line}\n   - Agent: claude-code\n   - Tool: Bash\n   - Paths: `app.py`\n" in repo.log
    assert repo.log.index(line) < repo.log.index("\n---\n") < repo.log.index("\n**Policy:**")
    assert "hunter2" not in repo.log


def test_a_token_in_an_answer_reaches_neither_the_log_nor_a_commit(repo):
    token = "ghp_" + "a1B2" * 9
    saved = repo.json("checkpoint", f"before trying {token}", "--commit")["id"]
    repo.write({"app.py": "wrecked"})
    repo.run("rollback", saved, f"curl -u {token} failed", *ANSWERS[1:], "--commit")
    Agent(repo).bash("echo wrecked again > app.py")
    repo.run("undo", "--yes", "-m", f"it printed {token}")
    repo.run("regressions", "explain", "2", "--what", "a leak", "--why", f"it ran echo {token}", "--principle", "hush")
    assert token not in repo.log + repo.sh("git log -p")
    assert all(text in repo.log for text in ("curl -u ••• failed", "it printed •••", "it ran echo •••"))


def test_a_token_that_stands_in_the_log_already_is_left_as_it_is(repo):
    roll_back(repo)
    edited = repo.log.replace(ANSWERS[1], "ghp_" + "a1B2" * 9)
    repo.write({LOG: edited})
    repo.run("regressions", "retire", "1")
    assert set(edited.splitlines()) < set(repo.log.splitlines())


def test_no_rollback_erases_a_record(repo):
    saved = repo.save()
    for number in (1, 2):
        repo.write({"app.py": "wrecked"})
        assert repo.revert(saved, explanation=EXPLAINED, clean=True).regression.number == number
    assert repo.log.count("Rolled back to") == 2


def test_above_ten_the_oldest_move_to_the_archive(repo):
    for number in range(1, 13):
        assert roll_back(repo, Explanation(f"broke {number}", "b", "c")).regression.number == number
    assert [n for n in range(1, 13) if f"**broke {n}**" in repo.log] == list(range(3, 13))
    assert [n for n in range(1, 13) if f"**broke {n}**" in repo.read(ARCHIVE)] == [1, 2]


def test_a_persons_rollbacks_in_a_row_share_one_pending_red_entry(repo):
    first, second = roll_back(repo, None).regression, roll_back(repo, None).regression
    assert (first.pending, first.prompted, second.number) == (True, True, 1)
    Agent(repo, "later").bash("touch new")
    assert roll_back(repo, None).regression.number == 2


def test_require_before_refuses_people_too(repo):
    repo.settings('[regressions]\nrequire = "before"')
    with pytest.raises(RefusedError, match="--what"):
        roll_back(repo, None)
    assert repo.read("app.py") == "wrecked"


@pytest.mark.parametrize("loss", ["git reset -q --hard", "rm -r ops"])
def test_an_entry_that_was_taken_is_put_back(repo, loss):
    roll_back(repo, Explanation("first", "b", "c"))
    repo.sh("git add -A && git commit -qm log")
    roll_back(repo, Explanation("second", "b", "c"))
    repo.sh(loss)
    assert roll_back(repo, Explanation("third", "b", "c")).regression.number == 3
    assert [line[:14] for line in repo.log.splitlines() if "🟢 **" in line] == [
        "1. 🟢 **first**",
        "2. 🟢 **second*",
        "3. 🟢 **third**",
    ]


def test_the_log_is_not_written_through_a_link_and_its_entry_is_not_lost(repo, tmp_path):
    (tmp_path / "outside").mkdir()
    repo.sh("ln -s ../outside ops")
    assert [each.path for each in roll_back(repo).skipped] == [LOG]
    assert list((tmp_path / "outside").iterdir()) == []
    repo.sh("rm ops")
    assert roll_back(repo).regression.number == 2


def test_an_entry_waits_in_the_store_while_the_log_cannot_be_read(repo):
    saved = repo.save()
    repo.write({"app.py": "bad", LOG: "# Log".encode("utf-16")})
    assert "UTF-16" in repo.run("rollback", saved, *ANSWERS, code=3).stdout
    repo.write({LOG: "# Log"})
    assert [entry.why for entry in repo.store.list_regressions()] == [ANSWERS[1]]
    repo.store.initialize()
    assert ANSWERS[1] in repo.log

"""Entries as people type them."""

import pytest

from rollback_hooks import Explanation
from rollback_hooks.base.model.own_files import LOG
from tests.support import EXPLAINED, Agent, context
from tests.workspace.log.test_regression_log import ARCHIVE

USUAL = '1. 🔴 **lost it** (2026-06-13) — lost it → edited it unread → Rolled back to abc1234. Tests "read first".'


def unread(project):
    with project.internals() as workspace:
        return [(line.file, line.line, line.problem) for line in workspace.log.unread_lines()]


@pytest.mark.parametrize(
    "typed",
    [
        *(USUAL.replace("→", arrow) for arrow in ("->", "-->", "=>", "—>", "⇒", "➡️", "-&gt;", r"-\>")),
        USUAL.replace(" → ", "->"),
        USUAL.replace("→", "->", 1),
        USUAL.replace("**", ""),
        USUAL.replace("**", "__").replace(" —", ":"),
        USUAL.replace(" (2026-06-13)", ""),
        USUAL.replace("2026-06-13", "13.06.2026"),
        USUAL.replace("**lost it** (2026-06-13) — ", ""),
        USUAL.replace("lost it → ", ""),
        USUAL.replace("Rolled back to abc1234", "Typed it again"),
        USUAL.replace(" → Rolled back to abc1234", ""),
        USUAL.replace('"', "'"),
        USUAL.replace('"read first"', "„read first“"),
        USUAL.replace('Tests "read first".', 'tests: "read first."'),
        USUAL.replace('Tests "read first"', "**Principle:** read first"),
        USUAL.replace("it unread", "it\nunread").replace("read first", "read\nfirst"),
        USUAL.replace("it unread", "it\n   unread"),
        "1. 🔴 **lost it** (2026-06-13)\n   - Why: edited it unread\n   - **Principle:** read first",
    ],
)
def test_a_typed_entry_keeps_its_cause_and_principle(project, typed):
    project.write({LOG: f"# Regressions\n\n{typed}\n"})
    (entry,) = project.store.list_regressions()
    assert (entry.what, entry.why, entry.principle) == ("lost it", "edited it unread", "read first")
    assert unread(project) == []


def test_an_arrow_inside_an_answer_stays_there(project):
    answers = Explanation("a -> b broke", "p->next => null -> crash", "x -> y")
    entry = project.store.add_regression(answers)
    assert (entry.what, entry.why, entry.principle) == (answers.what, answers.why, answers.principle)
    project.write({LOG: project.log + "\n" + USUAL.replace("1.", "2.", 1).replace("→", "->").replace("it u", "p->u")})
    assert project.store.list_regressions()[1].why == "edited p->unread"


@pytest.mark.parametrize(
    ("typed", "problem"),
    [
        ("2. 🔴 we lost the config", "entry 2 has no cause and no principle that can be read"),
        ("2. 🔴 lost it -> unread -> Fixed. Tests pass now.", "entry 2 has no principle that can be read"),
        ('2. 🔴 a → b → Fixed. Tests "not yet explained".', "entry 2 has no principle that can be read"),
        ('2. 🔴 **lost it** (2026-06-13) Tests "read first".', "entry 2 has no cause that can be read"),
        ("2. **lost it** because it was unread", "this is not an entry"),
        ("2. :red_circle: lost it", "this is not an entry"),
        ("- lost it -> unread -> fixed", "this is not an entry"),
        ("### 2026-06-13: lost it", "this is not an entry"),
    ],
)
@pytest.mark.parametrize("path", [LOG, ARCHIVE])
def test_what_is_not_understood_is_named_with_its_line(project, path, typed, problem):
    project.write({path: f"{USUAL}\n\nOur own prose.\n```\n9. 🟢 an example\n```\n{typed}\n"})
    assert unread(project) == [(path.rpartition("/")[2], 7, problem)]


def test_check_names_an_entry_without_a_principle_and_its_lesson_is_not_empty(repo):
    repo.write({LOG: "# Regressions\n\n1. 🔴 lost it -> edited it unread\n"})
    assert "regressions.md, line 3: entry 1 has no principle" in repo.run("regressions", "check").stderr
    assert context(Agent(repo).send("SessionStart")).endswith("\n- Entry 1: lost it. Why: edited it unread.")


def test_a_wrapped_entry_is_explained_whole(project):
    pending = USUAL.replace("edited it unread", "not yet\n   explained").replace("read first", "not yet explained")
    project.write({LOG: f"{pending}\n"})
    project.store.explain_regression(1, EXPLAINED)
    assert "explained" not in project.log

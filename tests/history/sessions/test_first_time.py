"""`first_time` is true once, however many hooks ask at the same moment."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from rollback_hooks.history.sessions.index import SessionIndex
from rollback_hooks.workspace.store.turns import SessionKey

SESSION = SessionKey("claude-code", "1")
HOOKS, SUBJECTS = 4, 30


@pytest.mark.parametrize("kept_in", ["the store", "the session's index"])
def test_only_one_of_several_hooks_is_the_first(repo, kept_in):
    repo.save()
    together = threading.Barrier(HOOKS)

    def subjects_that_were_new(_):
        with repo.internals() as workspace:
            notices, index, new = workspace.store.notices, SessionIndex(SESSION), []
            for subject in map(str, range(SUBJECTS)):
                together.wait(60)
                if notices.first_time(SESSION, subject) if kept_in == "the store" else index.first_time(subject):
                    new.append(int(subject))
            return new

    with ThreadPoolExecutor(HOOKS) as hooks:
        firsts = [subject for new in hooks.map(subjects_that_were_new, range(HOOKS)) for subject in new]
    assert sorted(firsts) == list(range(SUBJECTS))

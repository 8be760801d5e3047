"""`checkpoint --commit` saves before git or its hooks can change anything."""

import pytest

pytestmark = pytest.mark.usefixtures("any_git")


@pytest.mark.parametrize("hook_exit", [0, 1])
def test_files_are_saved_before_a_commit_hook_can_rewrite_them(repo, hook_exit):
    repo.write({".git/hooks/pre-commit": f"#!/bin/sh\necho rewritten > app.py; git add app.py; exit {hook_exit}"})
    repo.sh("chmod +x .git/hooks/pre-commit; echo mine > app.py")
    said = repo.run("checkpoint", "--commit", code=hook_exit).stderr
    (saved,) = (word.rstrip(",") for word in said.split() if word.startswith("cp-"))
    repo.revert(saved, "app.py")
    assert repo.read("app.py") == "mine\n"


@pytest.mark.parametrize("on_disk", ["echo later > app.py", "rm app.py", "git show HEAD:app.py > app.py"])
def test_a_version_that_was_only_staged_outlives_the_commit(repo, on_disk):
    repo.sh(f"echo staged > app.py; git add app.py; {on_disk}")
    ref = repo.run("checkpoint", "--commit").stderr.split()[-1].rstrip(".")
    assert repo.sh(f"git gc -q --prune=now; git show {ref}:app.py") == "staged"


def test_an_ordinary_commit_warns_of_nothing_and_leaves_no_ref(repo):
    repo.sh("echo staged > app.py; git add app.py; echo changed > src/lib.py")
    assert repo.store.create_checkpoint(commit=True).created
    assert (repo.store.take_warnings(), repo.sh("git for-each-ref refs/rollback-hooks")) == ([], "")

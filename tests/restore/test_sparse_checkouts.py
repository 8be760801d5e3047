"""A file that a sparse checkout leaves out was not deleted."""

import pytest

pytestmark = pytest.mark.usefixtures("any_git")


@pytest.fixture(params=["--no-sparse-index", "--sparse-index"])
def sparse(request, repo):
    """Two commits that differ inside and outside the checkout."""
    repo.sh("mkdir docs; echo 1 > docs/page; git add -A; git commit -qm one")
    repo.sh("echo 2 > docs/page; echo 2 > src/lib.py; git commit -qam two")
    repo.sh(f"git sparse-checkout set --cone {request.param} src")
    return repo


def test_going_back_to_a_commit_names_what_a_sparse_checkout_leaves_out(sparse):
    result = sparse.revert("HEAD~", commit=True)
    assert (result.changed, [(each.path, each.reason) for each in result.skipped]) == (
        ["src/lib.py"],
        [("docs/page", "sparse")],
    )
    assert (sparse.sh("git status --porcelain"), (sparse / "docs").exists()) == ("", False)


def test_a_checkout_that_was_widened_keeps_its_files_unless_git_goes_back_too(sparse):
    before, saved = sparse.state(), sparse.save()
    sparse.sh("git sparse-checkout add docs; touch docs/new")
    result = sparse.revert(saved)
    assert result.changed == ["docs/new"]
    assert "left out docs/page" in result.warnings[0]
    assert sparse.sh("git status --porcelain -uno") == ""
    sparse.revert(saved, git=True)
    assert sparse.state() == before
    assert sparse.sh("git sparse-checkout list; git status --porcelain -uno") == "src"


def test_a_checkout_that_was_made_sparse_is_whole_again(repo):
    before, saved = (repo.state(), repo.sh("git status -uno")), repo.save()
    repo.sh("git sparse-checkout set elsewhere")
    repo.revert(saved, git=True)
    assert (repo.state(), repo.sh("git status -uno")) == before


def test_a_file_outside_the_sparse_checkout_is_committed(sparse):
    sparse.write({"docs/page": "3"})
    sparse.run("checkpoint", "--commit")
    assert sparse.sh("git show HEAD:docs/page") == "3"

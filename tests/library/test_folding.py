import re

from hypothesis import given
from hypothesis import strategies as st

from rollback_hooks import Change
from rollback_hooks.library.text.folding import format_changes
from rollback_hooks.library.text.layout import plain

paths = st.lists(st.sampled_from("abcd"), min_size=1, max_size=4).map("/".join)
kinds = st.sampled_from(["added", "modified", "deleted"])


@given(st.dictionaries(st.one_of(paths, paths.map("/{}".format)), kinds, max_size=60), st.integers(1, 12))
def test_every_file_is_counted_once_within_the_rows(files, most):
    lines = format_changes([Change(*each) for each in files.items()], plain, most).splitlines()
    counts = (re.search(r"(\d+) (more )?file", line) for line in lines)
    assert sum(int(found[1]) if found else 1 for found in counts) == len(files)
    assert len(lines) <= most + 1


def test_the_crowded_folder_is_folded_and_its_neighbours_are_named():
    files = ["src/app.py", "src/lib/a.py", "src/lib/b.py", *(f"src/gen/deep/{number}" for number in range(200))]
    assert format_changes([Change(each, "deleted") for each in files], plain, 8).splitlines() == [
        "deleted  src/app.py",
        "deleted  200 files in src/gen/deep/",
        "deleted  src/lib/a.py",
        "deleted  src/lib/b.py",
    ]


def test_the_one_deletion_is_shown_among_many_additions():
    changes = [*(Change(f"{number}/file", "added") for number in range(40)), Change("notes.md", "deleted")]
    assert format_changes(changes, plain, 8).startswith("deleted  notes.md")

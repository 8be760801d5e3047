import shutil
import subprocess

from hypothesis import given
from hypothesis import strategies as st

from rollback_hooks.workspace.scan.patch import hunks
from tests.support import COMMAND, describe


def test_git_applies_the_patch(repo, tmp_path):
    lines = [f"line {n}\n" for n in range(100)]
    repo.write(
        {"long": "".join(lines), "no end": "a", "dos": b"a\r\nb\r\n", "latin": b"caf\xe9\n", "gone": "", "kind": "x\n"}
    )
    repo.write({"to folder": "x\n", "run": "x\n"})
    saved = repo.save()
    shutil.copytree(repo.root, copy := tmp_path / "copy", symlinks=True)
    repo.write({"long": "".join(["top\n", *lines[:40], *lines[45:], "end"]), "no end": "a\n", "dos": b"a\r\nc\r\n"})
    repo.write({"latin": b"th\xe9\n", "empty": "", 'odd "name"\n\t日本': "x\n", "lone": "a\rb\n"})
    repo.sh(
        "rm -r gone kind src 'to folder'; ln -s app.py kind; chmod +x run; mkdir 'to folder'; echo y > 'to folder/y'"
    )
    patch = subprocess.run([COMMAND, "diff", saved, "--patch"], cwd=repo.root, capture_output=True, check=True).stdout
    subprocess.run(["git", "apply", "--whitespace=nowarn"], cwd=copy, input=patch, check=True)
    assert describe(copy) == repo.state()


def test_binary_and_huge_files_are_skipped_and_the_others_go_on(repo):
    saved = repo.save()
    repo.write({"a.bin": b"\0\1", "big": "x" * (2**20 + 1), "tall": "\n" * 20_001, "fits": "\n" * 20_000, "z": "z\n"})
    patch = repo.store.full_patch(saved)
    skipped = [line for line in patch.splitlines() if line.startswith("Patch skipped")]
    assert skipped == [
        "Patch skipped: a.bin (binary)",
        "Patch skipped: big (over 1 MiB)",
        "Patch skipped: tall (over 20,000 lines)",
    ]
    repo.sh("rm fits z")
    subprocess.run(["git", "apply", "--whitespace=nowarn"], cwd=repo.root, input=patch, text=True, check=True)
    assert (repo.read("z"), len(repo.read("fits"))) == ("z\n", 20_000)


def test_the_most_repetitive_file_gets_a_shortest_diff():
    patch = list(hunks(b"a\nb\n" * 10_000, b"b\na\n" * 10_000))
    assert sum(line[:1] in b"+-" for line in patch) == 2


_text = st.lists(st.sampled_from([b"a\n", b"b\n", b"c\n", b"\n"]), max_size=30).map(b"".join)


@given(_text, _text)
def test_hunks_lead_from_the_old_text_to_the_new(old, new):
    lines, result, at = old.splitlines(keepends=True), [], 0
    for line in hunks(old, new):
        if line.startswith(b"@@"):
            start, _, count = line.split()[1][1:].partition(b",")
            begin = int(start) - (count != b"0")
            result, at = result + lines[at:begin], begin
        else:
            assert line[:1] == b"+" or lines[at] == line[1:]
            result += [line[1:]] * (line[:1] != b"-")
            at += line[:1] != b"+"
    assert b"".join(result + lines[at:]) == new

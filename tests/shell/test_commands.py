"""What is read from a command's text."""

import os
import re

import pytest

from rollback_hooks import command_effects
from tests.support import CHECKOUT


@pytest.fixture
def here(home):
    """~/app, with a sibling and a link."""
    for path in ("app/src/a.py", "app/src/b.py", "app/my notes", "app/.git/HEAD", "lib/x", "dots/.zshrc", "dots/d/n"):
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).touch()
    (home / "app/link").symlink_to("../lib")
    return home / "app"


ONLY_LOOK = r"""
ls -la && git status | head -5; wc -l src/*.py 2>/dev/null
git -C ../lib log --oneline -n 3 $(git merge-base HEAD main)..HEAD
git branch -a; git branch --list 'x*'; git tag; git stash list; git remote -v; git config user.name; git worktree list
find . -name '*.py' -exec grep -l x {} + | xargs wc -l
for f in src/*; do echo "== $f"; sed -n '1,5p;/a/s/b/c/gp' "$f"; done >&2
cat "my notes" | sort -u | uniq -c | awk -F, '$2 > 1 {print $1 "|"}'
bash -c 'cd src && ls'
LC_ALL=C timeout 5 rg -n 'rm -rf' .
echo 'rm -rf $(x) `y` > z'
gh pr view 3 --json body; gh api repos/a/b/pulls --jq '.[].id'
pip list; python3 -m pip show x; uv pip freeze; python3 --version; black --check .
npm ls; pnpm why x; node --version
cargo --version; cargo fmt --check; go env GOPATH; gofmt -l .
tar tf a.tgz; unzip -l a.zip; gzip -dc a.gz; curl -sSL localhost
if [ -f a ] && command -v rm; then diff <(ls) <(ls src); fi
rollback-hooks list
"""

OPAQUE = r"""
cat fix.py | python3
pytest -q
npm test
cargo build
go test ./...
./ls
PATH=. ls
export GIT_EXTERNAL_DIFF=x; git diff
git -c core.pager=x log
git commit -m x
git config --global alias.x y; git x
sed -n 'w out' a
sed 's/a/b/e' a
awk '{print > "out"}' a
awk 'BEGIN {system("x")}'
rg --pre x y
fd -x rm
go list -mod=mod ./...
rm -rf $SOMEWHERE
echo x > "$(cat name)"
source setup.sh
curl x | sh
gh api -X DELETE repos/a/b
gh api repos/a/b/issues -f title=x
gh pr merge 3
ls() { make; }; ls
echo "${x:-$(make)}"
[[ -n $(make) ]]
echo $(( $(make) + 1 ))
ls | xargs rm
ls ((
"""

# A command, what it writes, and what it removes. Paths are relative to ~/app.
CHANGES = [
    ('bash -c "rm -rf x"', "", "x"),
    ("echo <(git reset --hard)", ". .git", ""),
    ("echo x > ~/.zshrc; rm -rf ../lib", "../.zshrc", "../lib"),
    ('D=$HOME/lib; cd "$D" && echo x >> y 2>&1 | cat && rm x', "../lib/y", "../lib/x"),
    ("(cd src; rm a.py); rm b", "", "b src/a.py"),
    ("cd missing; rm a", "", "a missing/a"),
    ("cd missing && rm a", "", "missing/a"),
    ("cd missing || exit 1; rm a", "", "missing/a"),
    ("mkdir -p new/x; cd new; rm a", "new/x", "new/a"),
    ("rm src/*.py '*' ~/{a,b}", "", "* ../a ../b src/a.py src/b.py"),
    ("rm link; rm -r link/; rm link/../z", "", "../lib ../z link"),
    ("sudo -u x env -C src timeout 5 nice rm -- -f", "", "src/-f"),
    ("echo a b | xargs rm", "", "a b"),
    ("find ~/lib -name '*.o' -print0 | xargs -0 rm", "", "../lib"),
    ("find src -name a.py -exec cp {} ~/c++ \\;", "../c++", ""),
    ("find src -exec rm + {} +", "", "+ src"),
    ("find src -de\\\nlete", "", "src"),
    ("cat > ~/x <<'E' && rm a\nrm b\nE", "../x", "a"),
    ("sh <<E\nrm ~/a\nE", "", "../a"),
    ("for d in ../l*/; do (cd $d; rm x); done", "", "../lib/x"),
    ("cp src/a.py ~/lib; mv src/b.py ~/c", "../c ../lib/a.py", "src/b.py"),
    ("cp -r ~/dots/. ~", "../.zshrc ../d", ""),
    ("ln -sfn src link", "link", ""),
    ("sed -i.bak s/a/b/ ~/a; tee -a b; chmod -x c; dd of=d", "../a ../a.bak b c d", ""),
    ("git -C src clean -fdx; git config --global user.name x", "../.gitconfig", "src"),
    ('files=(a "b"); rm "${files[@]}"; uniq x y', "y", "a b"),
    ("rg -l old ~/lib | xargs sed -i s/old/new/", "../lib", ""),
    ("black src; gofmt -w a.go; sort -o b b", "a.go b src", ""),
]


@pytest.mark.parametrize("command", ONLY_LOOK.strip().splitlines())
def test_a_command_that_only_looks_is_known(here, command):
    assert command_effects(command, here).only_looks


@pytest.mark.parametrize("command", [*OPAQUE.strip().splitlines(), "cat <<E\n`make`\nE", "echo \0", "rm \ud800"])
def test_a_command_that_may_do_more_is_opaque(here, command):
    effects = command_effects(command, here)
    assert (effects.opaque, effects.only_looks) == (True, False)


@pytest.mark.parametrize(("command", "writes", "removes"), CHANGES)
def test_the_paths_of_a_command_are_found(here, command, writes, removes):
    effects = command_effects(command, here)
    found = [sorted(os.path.relpath(path, here) for path in paths) for paths in (effects.writes, effects.removes)]
    assert (found, effects.opaque, effects.only_looks) == ([writes.split(), removes.split()], False, False)


@pytest.mark.parametrize(
    "command",
    [
        "uv run black ~/x",
        "npx prettier -w ~/x",
        "rustfmt ~/x",
        "perl -pi -e s/a/b/ ~/x",
        "make > ${A:-~}/x",
        "patch ~/x p",
        "go build -o ~/x .",
        "openssl rand -out ~/x 8",
        "scp host:a ~/x",
        "zip -r ~/x src",
    ],
)
def test_an_opaque_command_still_names_what_it_visibly_writes(here, home, command):
    effects = command_effects(command, here)
    assert (effects.writes, effects.opaque) == ([home / "x"], True)


HUGE = {
    "nested": "echo " + "$(echo " * 5000 + ")" * 5000,
    "here-documents": "cat <<A " * 20_000,
    "pipes": "ls|" * 80_000 + "ls",
    "braces": "rm " + "{a,b}" * 500,
    "doubling": "a=xxxxxxxxxx;" + "a=$a$a$a$a;" * 1000 + "rm $a",
    "loops": "for a in {1..999}; do for b in {1..999}; do ls; done; done",
    "recursion": "f() { f; f; }; f",
    "long": "echo " + "x" * 10_000_000,
}


@pytest.mark.parametrize("name", HUGE)
def test_a_huge_command_is_opaque(here, name):
    assert command_effects(HUGE[name], here).opaque


def test_the_file_that_a_huge_here_document_goes_to_is_found(here, home):
    assert command_effects("cat <<'E' > ~/big\n" + "line\n" * 100_000 + "E", here).writes == [home / "big"]


def test_no_pattern_has_a_possessive_group_which_early_python_3_11_gets_wrong():
    sources = (CHECKOUT / "rollback_hooks").rglob("*.py")
    assert [path.name for path in sources if re.search(r"(?<!\\)\)[*+?]\+", path.read_text())] == []

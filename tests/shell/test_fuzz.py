"""Random commands, held against what bash really does with them."""

import random
import shutil
import subprocess

import pytest

from rollback_hooks import command_effects
from tests.shell.test_commands import CHANGES, ONLY_LOOK, OPAQUE
from tests.support import describe

# No word leads upwards, so these commands stay in their scratch folder.
PATHS = ["a", "b", "d", "d/a", "d/e/", "new", "d/new", "*", "d/*", "'a b'", "a\\ b", "{a,b}", "~/a", '"$HOME/d"', "$V"]
SIMPLE = """ls P|cat P|rm P|rm -rf P P|mkdir -p P|touch P|cp -r P P|cp P P P|mv P P|ln -sf x P|cd P|V=P|echo x > P
echo x >> P 2>&1|ls 2> P|> P|tee P <<< x|sed -i s/1/2/ P|chmod -R 700 P|truncate -s0 P|find P -name a -delete|false
sort -o P a|rmdir P|gzip P|exit|echo P ! xargs rm -r|find P -type f ! xargs rm|pushd P|find P -exec rm {} +"""
COMPOUND = """C; C|C && C|C !! C|C ! C|( C )|{ C; } > P|echo "$( C )"|if C; then C; else C; fi|for V in P P; do C; done
C && C !! C; C|case x in x) C;; esac|while C; do C; break; done|f() { C; }; f"""


def fill(template, generator, depth):
    parts = {"!": lambda: "|", "P": lambda: generator.choice(PATHS), "C": lambda: command(generator, depth - 1)}
    return "".join(parts[each]() if each in parts else each for each in template)


def command(generator, depth):
    templates = COMPOUND if depth and generator.random() < 0.8 else SIMPLE
    return fill(generator.choice(templates.replace("\n", "|").split("|")), generator, depth)


@pytest.mark.parametrize("seed", range(4))
def test_a_command_that_is_not_opaque_changes_only_what_it_names(home, seed):
    generator, known = random.Random(seed), 0
    for _ in range(150):
        shutil.rmtree(home)
        for path in ("a", "d/a", "w/a", "w/b", "w/a b", "w/d/a", "w/d/e/b"):
            (home / path).parent.mkdir(parents=True, exist_ok=True)
            (home / path).write_text("1\n")
        text, before = "V=b; " + command(generator, 2), describe(home)
        effects = command_effects(text, home / "w")
        subprocess.run(["bash", "-c", text], cwd=home / "w", input=b"", capture_output=True, timeout=20)
        after, named = describe(home), effects.writes + effects.removes
        for path in (home / each for each in before.keys() | after.keys() if before.get(each) != after.get(each)):
            is_named = any(path.is_relative_to(each) or each.is_relative_to(path) for each in named)
            assert is_named or effects.opaque, (text, path)
        known += not effects.opaque
    assert known > 90


def test_no_mangled_command_raises(home):
    generator = random.Random(1)
    commands = [*ONLY_LOOK.splitlines(), *OPAQUE.splitlines(), *(each[0] for each in CHANGES)]
    pieces = [*"\"'`$(){}[]<>|&;\\\n *~=-#", "<<E\n", "\nE\n", "é", "\0", "\udc80", "${", "$((", " '' ", " -- "]
    for _ in range(3000):
        text = generator.choice(commands) + generator.choice(" ;|") + generator.choice(commands)
        for _ in range(generator.randrange(4)):
            at = generator.randrange(len(text) + 1)
            text = text[:at] + generator.choice(pieces) + text[at + generator.randrange(6) :]
        effects = command_effects(text, home)
        assert effects.only_looks == (not effects.opaque and not effects.writes and not effects.removes)
        assert all(path.is_absolute() and "\0" not in str(path) for path in effects.writes + effects.removes), text

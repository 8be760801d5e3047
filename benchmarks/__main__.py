"""`python -m benchmarks [NAME...]`: synthetic, django, linux, large, larger, day, history, browsing, scaling,
observer, reach, repeats, alarm, databases.
"""

import compileall
import os
import platform
import shutil
import sys
import tempfile
from pathlib import Path

import rollback_hooks
from benchmarks import alarm, browsing, databases, day, large, measures, observer, reach, repeats, trees
from rollback_hooks.base.system.shipped import shipped
from rollback_hooks.hooks.service import client

OTHERS = {
    "large": large.large,
    "larger": large.larger,
    "day": day.day,
    "history": measures.long_history,
    "browsing": browsing.browsing,
    "scaling": measures.scaling,
    "observer": observer.observer,
    "reach": reach.reach,
    "repeats": repeats.repeats,
    "alarm": alarm.alarm,
    "databases": databases.databases,
}


def main() -> None:
    chosen = sys.argv[1:] or [*trees.MAKERS, *OTHERS]
    if unknown := set(chosen) - {*trees.MAKERS, *OTHERS}:
        sys.exit(f"There is no benchmark {unknown.pop()}. {__doc__}")
    needed = ("git", "jj", "watchman") if set(chosen) & {*trees.MAKERS, "day"} else ("git",)
    if missing := [program for program in needed if not shutil.which(program)]:
        sys.exit(f"The peers need {', '.join(missing)} on the PATH (conda-forge: jujutsu; Debian: watchman).")
    # As pip does on install. An editable checkout under PYTHONDONTWRITEBYTECODE would be timed compiling itself.
    for folder in (Path(rollback_hooks.__file__).parent, shipped("adapters")):
        compileall.compile_dir(folder, quiet=1)
    for name in chosen:
        trees.prepared("linux" if name == "large" else "django" if name in OTHERS else name)
    if "day" in chosen:
        trees.node_modules()
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
        for name in [name for name in os.environ if name.startswith(("ROLLBACK_HOOKS", "CLAUDE", "GIT_", "XDG_"))]:
            del os.environ[name]
        os.mkdir(f"{scratch}/home")
        # The recorded work installs packages, from wherever the user gets theirs.
        os.environ.setdefault("NPM_CONFIG_USERCONFIG", str(Path.home() / ".npmrc"))
        os.environ.setdefault("PIP_CONFIG_FILE", str(Path.home() / ".config/pip/pip.conf"))
        os.environ.update(HOME=f"{scratch}/home", ROLLBACK_HOOKS_HOME=f"{scratch}/data")
        try:
            for name in chosen:
                OTHERS[name](Path(scratch)) if name in OTHERS else measures.one_tree(name, Path(scratch))
                sys.stdout.flush()
        finally:
            for root in client.all_served():
                client.stop(root)


main()

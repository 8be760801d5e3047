"""On native Windows, every way in ends in one sentence that points to WSL."""

import os
import subprocess
import sys

import pytest

AS_ON_WINDOWS = """
import runpy, sys
sys.modules.update(dict.fromkeys("fcntl posix termios pwd grp resource".split()))
sys.platform = "win32"
"""


def run_python(code, *arguments):
    return subprocess.run([sys.executable, "-c", AS_ON_WINDOWS + code, *arguments], capture_output=True, text=True)


@pytest.mark.parametrize("arguments", [[], ["--help"], ["install"], ["hook", "claude-code"]])
def test_a_command_says_one_sentence_and_blocks_no_tool(arguments):
    done = run_python("runpy.run_module('rollback_hooks', run_name='__main__')", *arguments)
    (sentence,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout, "in WSL" in sentence) == (1, "", True)


def test_the_library_raises_an_import_error_with_that_sentence():
    done = run_python("try: from rollback_hooks import Store\nexcept ImportError as error: print(error)")
    assert "in WSL" in done.stdout


def test_a_script_of_the_skill_in_git_bash_installs_nothing(project, tmp_path):
    project.write({"../bin/uname": "#!/bin/sh\necho MINGW64_NT-10.0\n"})
    (tmp_path / "bin/uname").chmod(0o755)
    done = project.script("checkpoint.sh", env=os.environ | {"PATH": f"{tmp_path}/bin:/usr/bin:/bin"}, code=1)
    (sentence,) = done.stderr.splitlines()
    assert "in WSL" in sentence

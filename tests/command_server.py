"""Run our command line in a fork of a process that has imported it already.

Starting Python and importing the package takes most of a command's time. A fork is still a process of its own, with its
own environment, folder, streams and exit code.
"""

import atexit
import importlib
import json
import os
import pkgutil
import socket
import subprocess
import sys
import tempfile
import traceback
from contextlib import ExitStack

READ_AT_START_UP = ("PYTHON", "LANG", "LC_", "TZ", "LD_")
"""Python reads the variables that begin so only once, so a command that changes one needs a new interpreter."""


def _start_up_variables(environment):
    return {name: value for name, value in environment.items() if name.startswith(READ_AT_START_UP)}


class CommandServer:
    def __init__(self, environment):
        self._start_up_variables = _start_up_variables(environment)
        self._socket, theirs = socket.socketpair()
        with theirs:
            command = [sys.executable, "-P", __file__, str(theirs.fileno())]
            self._process = subprocess.Popen(command, env=environment, pass_fds=[theirs.fileno()])

    def close(self):
        self._socket.close()
        self._process.wait()

    def can_run_with(self, environment):
        return _start_up_variables(environment) == self._start_up_variables

    def run(self, command, cwd, environment, text_in):
        """Return what `subprocess.run` would."""
        os.umask(umask := os.umask(0o022))
        request = {"command": command, "cwd": os.path.abspath(cwd), "environment": dict(environment), "umask": umask}
        with ExitStack() as cleanup:
            files = [cleanup.enter_context(tempfile.TemporaryFile("w+")) for _ in range(4)]
            for file, content in zip(files, (text_in, "", "", json.dumps(request)), strict=True):
                file.write(content)
                file.seek(0)
            result, theirs = map(cleanup.enter_context, socket.socketpair())
            socket.send_fds(self._socket, [b"."], [*(file.fileno() for file in files), theirs.fileno()])
            theirs.close()
            code = int(result.recv(16))
            for file in files:
                file.seek(0)
            return subprocess.CompletedProcess(command, code, files[1].read(), files[2].read())


def _serve(connection):
    """Return only in a fork, which is then to run a command."""
    while descriptors := socket.recv_fds(connection, 1, 5)[1]:
        *streams, request, result = descriptors
        if (pid := os.fork()) == 0:
            connection.close()
            os.close(result)
            _take_over(streams, request)
            return
        os.write(result, b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        for descriptor in descriptors:
            os.close(descriptor)
    sys.exit()


def _take_over(streams, request_descriptor):
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    with open(request_descriptor) as file:
        request = json.load(file)
    os.environ.clear()
    os.environ.update(request["environment"])
    os.chdir(request["cwd"])
    os.umask(request["umask"])
    sys.argv = request["command"]
    tempfile.tempdir = None


def _run_the_command(main):
    """Return the exit code. Tearing down the interpreter would take longer than most commands."""
    try:
        main()
    except SystemExit as stop:
        return stop.code or 0
    except BaseException:
        traceback.print_exc()
        return 1
    finally:
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
    return 0


if __name__ == "__main__":
    import rollback_hooks.cli

    for module in pkgutil.walk_packages(rollback_hooks.__path__, "rollback_hooks."):
        if not module.name.endswith(("__main__", "fsevents")) and not module.name.startswith(
            "rollback_hooks.cli.browser"
        ):
            importlib.import_module(module.name)
    for dependency in ("git", "psutil"):
        importlib.import_module(dependency)
    _serve(socket.socket(fileno=int(sys.argv[1])))
    os._exit(_run_the_command(rollback_hooks.cli.main))

"""The installed hook: it hands an event's bytes to the workspace's service, and prints the reply.

It runs twice for each tool call, so it imports next to nothing: even `os` would cost more than the checkpoint.
docs/architecture.md describes the protocol.
"""

import _socket
import posix
import sys

LARGEST = 1 << 20
SILENCE = 1.5


def run_folder() -> bytes:
    environment = posix.environ
    if home := environment.get(b"ROLLBACK_HOOKS_HOME"):
        return home + b"/run"
    usual = b"/Library/Application Support" if sys.platform == "darwin" else b"/.local/share"
    return (environment.get(b"XDG_DATA_HOME") or environment.get(b"HOME", b"") + usual) + b"/rollback-hooks/run"


def find_socket(folder: bytes) -> bytes | None:
    """Return the socket of the nearest workspace at or above a folder."""
    pointers = run_folder()
    while folder:
        try:
            path = posix.readlink(b"%b/%x" % (pointers, int.from_bytes(folder, "big") % (2**64 - 59)))
            return path if posix.stat(path).st_uid == posix.geteuid() else None
        except OSError:
            folder = folder.rpartition(b"/")[0]
    return None


def exchange(path: bytes, request: bytes) -> bytes:
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.settimeout(SILENCE)
        connection.connect(path)
        connection.sendall(request)
        connection.shutdown(_socket.SHUT_WR)
        return b"".join(iter(lambda: connection.recv(65536), b"")).lstrip(b".")
    finally:
        connection.close()


def answer_from_the_service(arguments: list[str], event: bytes) -> None:
    """Print the service's answer and exit, if it gives one. If the service hangs, add --stalled to `arguments`."""
    try:
        wanted = len(event) < LARGEST and posix.environ.get(b"ROLLBACK_HOOKS_DAEMON") != b"0"
        if wanted and (path := find_socket(folder := posix.getcwdb())):
            own = zip(("do", "python", "host", "store"), ("hook", sys.executable, *arguments[::2]), strict=False)
            fields = [f"{name}={value}".encode(errors="surrogateescape") for name, value in own]
            fields += [
                b"%b=%b" % variable for variable in posix.environ.items() if variable[0].endswith(b"_PROJECT_DIR")
            ]
            reply = exchange(path, b"\0".join(fields) + b"\0PWD=%b\0\0%b" % (folder, event))
            if reply.startswith(b"R"):
                sys.stdout.buffer.write(reply[1:])
                sys.stdout.buffer.flush()
                posix._exit(0)  # A proper shutdown of the interpreter would take longer than all of the above.
    except TimeoutError:
        arguments.append("--stalled")
    except OSError:
        pass


def main() -> None:
    arguments, event = sys.argv[1:], sys.stdin.buffer.read(LARGEST)
    answer_from_the_service(arguments, event)
    sys.exit(handle_in_a_process(arguments, event))


def handle_in_a_process(arguments: list[str], start: bytes) -> int:
    import contextlib
    import shutil
    import subprocess

    process = subprocess.Popen([sys.executable, "-EPm", "rollback_hooks", "hook", *arguments], stdin=subprocess.PIPE)
    assert process.stdin is not None
    with contextlib.suppress(BrokenPipeError), process.stdin:
        process.stdin.write(start)
        shutil.copyfileobj(sys.stdin.buffer, process.stdin)
    # Any other code could block the agent's tool.
    return 1 if process.wait() else 0

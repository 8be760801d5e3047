"""A program in a real terminal, which tmux provides."""

import subprocess
import tempfile
from contextlib import contextmanager

from tests.support import wait_for


class Screen:
    def __init__(self, socket):
        self._tmux = ["tmux", "-u", "-S", socket, "-f", "/dev/null"]

    def tmux(self, *arguments, **options):
        command = [*self._tmux, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout

    @property
    def screen(self):
        return self.tmux("capture-pane", "-p")

    def shows(self, text):
        """Return whether the text is on the screen, however its lines are wrapped."""
        return text in " ".join(self.screen.replace("│", " ").split())

    def wait_for(self, text):
        try:
            wait_for(lambda: self.shows(text), 30)
        except AssertionError:
            raise AssertionError(f"{text!r} is not on the screen:\n{self.screen}") from None

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def enter(self, text):
        self.tmux("send-keys", "-l", text)
        self.wait_for(text)
        self.press("Enter")


@contextmanager
def on_a_screen(command, cwd, environment=None, size=(80, 24)):
    """Yield the screen of a terminal in which the command runs. It stays when the command ends."""
    with tempfile.TemporaryDirectory() as folder:
        opened = Screen(f"{folder}/socket")
        options = "set", "-g", "remain-on-exit", "on", ";", "set", "-g", "remain-on-exit-format", "", ";"
        opened.tmux(*options, "new-session", "-d", "-x", size[0], "-y", size[1], *command, cwd=cwd, env=environment)
        try:
            yield opened
        finally:
            opened.tmux("kill-server")

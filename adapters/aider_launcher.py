"""Run Aider with a checkpoint around all that it does to files: `python aider_launcher.py SETUP ARGUMENT...`.

This runs in Aider's own interpreter. Aider has no hooks, so its methods are wrapped, and send generic events.
"""

import functools
import inspect
import json
import os
import shlex
import subprocess
import sys
import uuid
from collections.abc import Callable
from typing import Any

ROLLBACK_USAGE = 'Usage: /rollback, /rollback ID, or /rollback ID "what broke" "why" "the principle"'


class Bridge:
    def __init__(self, setup: dict[str, Any]) -> None:
        self.setup = setup
        self.session = f"aider-{uuid.uuid4().hex[:12]}"
        self.coder: Any = None
        self.in_turn = False
        self.started = False
        self.turn = ""
        self.model_turns: list[str] = []
        """The turns in which the model has changed something, and that /rollback has not taken back."""

    def send(self, event: str, **fields: object) -> str | None:
        """Send an event, and return the reason if it is denied. No fault of ours may reach Aider."""
        root = str(getattr(self.coder, "root", None) or os.getcwd())
        payload = json.dumps({"event": event, "cwd": root, "session_id": self.session, **fields})
        try:
            done = subprocess.run(self.setup["hook"], input=payload, cwd=root, capture_output=True, text=True)
            reply: dict[str, str] = {"warning": done.stderr} if done.returncode else json.loads(done.stdout or "{}")
        except (OSError, ValueError) as error:
            reply = {"warning": f"rollback-hooks: this is not protected: {error}"}
        if "warning" in reply:
            print(reply["warning"], file=sys.stderr)
        if "context" in reply:
            self.tell_the_model(reply["context"])
        return reply.get("deny")

    def tell_the_model(self, note: str) -> None:
        if self.coder is not None:
            self.coder.cur_messages += [{"role": "user", "content": note}, {"role": "assistant", "content": "Ok."}]

    def call(self, tool: str, action: Callable[[], Any], denied: Callable[[str], Any], **fields: object) -> Any:
        fields |= {"tool_name": tool, "call_id": uuid.uuid4().hex[:12]}
        if reason := self.send("before_tool", **fields):
            print(reason, file=sys.stderr)
            return denied(reason)
        if fields.get("chosen_by_model", True) and self.turn not in self.model_turns:
            self.model_turns.append(self.turn)
        try:
            return action()
        finally:
            self.send("after_tool", **fields)

    def run_one(self, original: Any, coder: Any, user_message: str, preproc: bool) -> None:
        # An architect's editor runs inside the architect's turn.
        if self.in_turn or (user_message or "").startswith("/rollback"):
            original(coder, user_message, preproc)
            return
        self.coder, self.in_turn = coder, True
        if not self.started or not (coder.done_messages or coder.cur_messages):
            self.send("session_started", reason="clear" if self.started else "startup")
            self.started = True
        self.turn = uuid.uuid4().hex[:12]
        self.send("turn_started", turn_id=self.turn, prompt=user_message)
        try:
            original(coder, user_message, preproc)
            self.end_turn(original, coder, by_model=not (user_message or "/").startswith(("/", "!")))
        except BaseException as error:
            # This is how /code and /architect return to the chat's own mode.
            if type(error).__name__ == "SwitchCoder":
                self.end_turn(original, coder, by_model=self.turn in self.model_turns)
            else:
                self.send("turn_ended", reason="interrupted")
            raise
        finally:
            self.in_turn = False

    def end_turn(self, run_one: Any, coder: Any, *, by_model: bool) -> None:
        if reason := self.send("turn_ended", chosen_by_model=by_model):
            print(reason, file=sys.stderr)
            run_one(coder, reason, False)
            self.send("turn_ended")

    def apply_updates(self, original: Any, coder: Any) -> Any:
        def denied(reason: str) -> set[str]:
            coder.reflected_message = reason
            return set()

        edits = planned_edits(coder)
        if edits == []:
            return original(coder)
        named = {"paths": [edit[0] for edit in edits], "content": repr([edit[-1] for edit in edits])} if edits else {}
        return self.call("edit", lambda: original(coder), denied, **named)

    def shell(self, original: Any, command: str, *rest: Any, by_model: bool, **options: Any) -> Any:
        action = functools.partial(original, command, *rest, **options)
        return self.call("shell", action, lambda reason: (1, reason), command=command, chosen_by_model=by_model)

    def chore(self, tool: str, original: Any, owner: Any, argument: str, *rest: Any, **options: Any) -> Any:
        """Run a linter, /git or /undo as a call that the model did not choose."""
        action = functools.partial(original, owner, argument, *rest, **options)
        command = argument if tool == "lint" else f"/{tool} {argument}".strip()
        return self.call(tool, action, lambda _: None, command=command, chosen_by_model=False)

    def rollback(self, commands: Any, typed: str) -> None:
        try:
            words = shlex.split(typed)
        except ValueError:
            words = ["", ""]
        if not words and not self.model_turns:
            commands.io.tool_error(
                "The model has changed nothing in this chat. `rollback-hooks list` shows older work."
            )
            return
        last_turn = ["undo", "--turn", f"aider/{self.session}/{''.join(self.model_turns[-1:])}"]
        arguments = {0: last_turn, 1: ["revert", "--", *words], 4: ["rollback", "--prompted", "--", *words]}
        if len(words) not in arguments:
            commands.io.tool_error(ROLLBACK_USAGE)
            return
        self.coder = commands.coder
        name, *rest = arguments[len(words)]
        for option in ("--dry-run", "--yes"):
            command = [*self.setup["command"], name, option, *rest]
            done = subprocess.run(command, cwd=self.coder.root, capture_output=True, text=True, errors="replace")
            commands.io.tool_output((done.stdout + done.stderr).strip())
            if done.returncode not in (0, 3):
                return
        if not words:
            self.model_turns.pop()
        if "nothing to undo" not in done.stdout:
            self.tell_the_model(f"I rolled files back, so your earlier edits may be gone:\n{done.stdout}")


def planned_edits(coder: Any) -> list[Any] | None:
    """Return the edits in the model's reply, or None if they are unknown.

    Parsing a reply also collects its shell commands, which must not run twice.
    """
    suggested = list(coder.shell_commands)
    try:
        return [edit for edit in coder.get_edits() if edit[0]]
    except Exception:
        return None
    finally:
        coder.shell_commands = suggested


def wrap(bridge: Bridge) -> None:
    """Wrap Aider's methods. Raise, before anything is changed, if they are not the ones that we know."""
    from aider import commands, linter
    from aider.coders import base_coder

    partial = functools.partial
    places: list[tuple[Any, str, list[str], Any]] = [
        (base_coder.Coder, "run_one", ["self", "user_message", "preproc"], bridge.run_one),
        (base_coder.Coder, "apply_updates", ["self"], bridge.apply_updates),
        (base_coder, "run_cmd", ["command"], partial(bridge.shell, by_model=True)),
        (commands, "run_cmd", ["command"], partial(bridge.shell, by_model=False)),
        (linter.Linter, "run_cmd", ["self", "cmd"], partial(bridge.chore, "lint")),
        (commands.Commands, "cmd_git", ["self", "args"], partial(bridge.chore, "git")),
        (commands.Commands, "cmd_undo", ["self", "args"], partial(bridge.chore, "undo")),
    ]
    for owner, name, start, _ in places:
        found = list(inspect.signature(getattr(owner, name)).parameters)
        if (found if owner is base_coder.Coder else found[: len(start)]) != start:
            raise TypeError(f"{name} takes other arguments")
    for owner, name, _, around in places:
        setattr(owner, name, wrapped(getattr(owner, name), around))

    def cmd_rollback(self: Any, args: str) -> None:
        """Take back the last turn's changes, or go back to a checkpoint (rollback-hooks)"""
        bridge.rollback(self, args)

    commands.Commands.cmd_rollback = cmd_rollback


def wrapped(original: Any, around: Any) -> Any:
    return functools.wraps(original)(lambda *arguments, **options: around(original, *arguments, **options))


def main() -> None:
    setup, arguments = json.loads(sys.argv[1]), sys.argv[2:]
    sys.argv = [setup["program"], *arguments]
    bridge = Bridge(setup)
    try:
        from aider.main import main as run_aider

        wrap(bridge)
    except Exception as error:
        print(
            f"rollback-hooks: this Aider's internals are not the ones we know ({error}). "
            "It is checkpointed as a whole instead, as by `rollback-hooks run`, and has no /rollback.",
            file=sys.stderr,
            flush=True,
        )
        if not setup["is_a_probe"]:
            os.execv(setup["command"][0], [*setup["command"], "run", "--agent", "aider", "--", *sys.argv])
    if setup["is_a_probe"]:
        bridge.send(**json.load(sys.stdin))
        return
    try:
        sys.exit(run_aider())
    finally:
        if bridge.started:
            bridge.send("session_ended")


if __name__ == "__main__":
    main()

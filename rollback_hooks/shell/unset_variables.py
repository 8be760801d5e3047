"""Find a removal that would reach / or the home folder if a variable that the command does not set were empty."""

import os
import re
from pathlib import Path

from rollback_hooks.base.model.effects import Effects, Touch
from rollback_hooks.base.system.paths import is_within
from rollback_hooks.shell.interpreter import ShellReader

_REMOVES = re.compile(r"\b(?:rm|rimraf|rsync|shred|find)\b")
_STOPS_AT_AN_UNSET_VARIABLE = re.compile(r"\bset +(?:-\w*u|-o +nounset)")
_VARIABLE = re.compile(r"\$\{?([A-Za-z_]\w*|[1-9])")
_CHECKED = re.compile(r"\$\{(\w+):\?|(?:\[|\btest) +(?:! +)?-[nzd] +\"?\$\{?(\w+)")
_MOST_VARIABLES = 10


def danger_of_unset_variables(command: str, folder: str, effects: Effects) -> str | None:
    """Return a phrase such as "what is in /, if $DIR is empty", or None. `effects` are the command's own."""
    if not effects.is_opaque or not _REMOVES.search(command) or _STOPS_AT_AN_UNSET_VARIABLE.search(command):
        return None
    checked = {name for names in _CHECKED.findall(command) for name in names}
    names = [name for name in dict.fromkeys(_VARIABLE.findall(command)) if name not in {*checked, "HOME", "PWD"}]
    home = str(Path.home())

    def reached_without(unset: list[str]) -> str | None:
        touches = ShellReader(folder, home, unset).read(command).touches
        places = (_wide_folder_of(touch, home) for touch in touches if touch not in effects.touches)
        return next(filter(None, places), None)

    if not names or not (place := reached_without(names)):
        return None
    name = next((name for name in names[:_MOST_VARIABLES] if reached_without([name])), names[0])
    return f"what is in {place}, if ${name} is empty (write ${{{name}:?}} to rule that out)"


def _wide_folder_of(touch: Touch, home: str) -> str | None:
    """Return "/" or "the home folder" if the touch removes that, or something at its top."""
    if touch.how != "remove" or not os.path.lexists(touch.path):
        return None
    above = os.path.dirname(touch.path)
    if home in (touch.path, above):
        return "the home folder"
    return "/" if above == "/" or is_within(home, touch.path) else None

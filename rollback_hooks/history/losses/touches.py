"""Find the touches of a call that may reach a file."""

from collections.abc import Collection

from rollback_hooks.base.model.effects import Touch
from rollback_hooks.base.system.paths import parents


class TouchesByPath:
    """An index of a call's touches. Finding those that may reach a file takes no longer when there are many."""

    def __init__(self, touches: Collection[Touch]) -> None:
        self._by_path: dict[str, list[Touch]] = {}
        for touch in touches:
            self._by_path.setdefault(touch.path[1:], []).append(touch)

    def reaching(self, path: str) -> list[Touch]:
        above = (touch for folder in (path, *parents(path), "") for touch in self._by_path.get(folder, ()))
        return [touch for touch in above if touch.may_reach(f"/{path}")]

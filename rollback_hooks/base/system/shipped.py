"""The folders that ship with the package. A hook imports this, so it imports next to nothing."""

import os

_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))


def shipped(name: str) -> str:
    """A folder that a wheel has inside the package, and a checkout beside it."""
    inside = os.path.join(_PACKAGE, name)
    return inside if os.path.isdir(inside) else os.path.join(os.path.dirname(_PACKAGE), name)

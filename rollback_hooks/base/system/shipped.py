"""The folders that ship with the package. A hook imports this, so it imports next to nothing."""

import os
import sys
from types import ModuleType

_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))


def shipped(name: str) -> str:
    """Return the path of a shipped folder, which lies inside the package in a wheel and beside it in a checkout."""
    inside = os.path.join(_PACKAGE, name)
    return inside if os.path.isdir(inside) else os.path.join(os.path.dirname(_PACKAGE), name)


def import_the_shim() -> ModuleType:
    """Return the installed hook's module, which knows how to reach a service without any import of ours."""
    sys.path.insert(0, shipped("adapters"))
    try:
        return __import__("rollback_shim")
    finally:
        del sys.path[0]

"""pluggy's markers for our hooks."""

import pluggy

PROJECT = "rollback_hooks"

hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)

"""The built-in plugins, in the order in which they get an event. They run in each root that the event concerns.

None can be disabled, because a guarantee rests on each. Third-party plugins follow them.
"""

from rollback_hooks.hooks.builtin import (
    alarm,
    checkpoints,
    databases,
    home_and_large_files,
    hook_repair,
    lessons,
    turns,
    verify_command,
)

BUILT_IN_PLUGINS = (
    # Our hooks are put back first, so that the checkpoint which ends a call has them.
    hook_repair,
    turns,
    checkpoints,
    databases,
    home_and_large_files,
    # The alarm compares the checkpoints and databases around the call.
    alarm,
    # A failed [verify] command may roll back, and the lessons then ask the agent for the cause.
    verify_command,
    lessons,
)

"""Tell the person and the agent of a loss, with the result of the call that caused it."""

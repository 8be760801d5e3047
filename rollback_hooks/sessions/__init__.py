"""Who did what: the workspace, session, turn and call of each event, and the author of each change."""

"""What a call, a turn or a session did, as `turns`, `diff`, `ui` and the report show it."""

"""Answer an agent's events."""

"""Bring the log back at the right moment: to the agent as lessons, and to people as figures."""

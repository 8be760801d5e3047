"""A project's development databases: find them, read their tables, copy them, and load a copy back."""

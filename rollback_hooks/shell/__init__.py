"""Read a shell command, and say what it visibly does."""

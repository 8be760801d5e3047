"""Tools around an agent's workspace: runtime state, worktrees, the release check and batches."""

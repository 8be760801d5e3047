"""What an agent needs around its workspace: runtime state, worktrees, the release check, batches."""

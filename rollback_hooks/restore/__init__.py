"""From a goal to changed files: one plan, checked whole, then written path by path."""

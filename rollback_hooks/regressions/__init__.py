"""The regression log: Markdown that people edit, commit and merge."""

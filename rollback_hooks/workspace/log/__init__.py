"""The regression log as a Markdown file."""

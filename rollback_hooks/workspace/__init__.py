"""One folder and its history on disk."""

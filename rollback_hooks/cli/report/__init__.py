"""The log, its figures and the timeline as one page for review."""

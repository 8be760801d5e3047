"""Files, processes, git and the other parts of the machine."""

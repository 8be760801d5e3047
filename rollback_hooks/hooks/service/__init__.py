"""The resident process, which answers hooks quickly and takes mid-run checkpoints."""

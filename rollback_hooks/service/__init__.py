"""The resident process of a workspace. It adds speed and mid-run checkpoints, and nothing else."""

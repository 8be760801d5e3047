"""From a folder on disk to a checkpoint: what to capture, what changed, and recording it."""

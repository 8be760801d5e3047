"""ops-state: checkpoints of state outside the workspace, in ClawBack's formats."""

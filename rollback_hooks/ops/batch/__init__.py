"""Run one command over many items, in a way that survives the agent's exit, a kill and a reboot."""

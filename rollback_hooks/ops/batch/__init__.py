"""One command over many items, in a way that survives the agent, a kill and a reboot."""

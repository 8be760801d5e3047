"""One module or package for each agent. No other core package names an agent."""

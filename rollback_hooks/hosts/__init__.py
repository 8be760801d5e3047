"""One plugin for each agent, and what they share. The registry loads all that are here."""

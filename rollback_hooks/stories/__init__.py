"""What was asked of an agent, and what came of it. `turns`, `diff`, `ui` and the report all tell it from here."""

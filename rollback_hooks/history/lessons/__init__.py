"""What the regression log teaches an agent, and which calls repeat a mistake."""

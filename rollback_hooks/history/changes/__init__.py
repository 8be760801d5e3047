"""Which changes belong to which call, and which turn is the last."""

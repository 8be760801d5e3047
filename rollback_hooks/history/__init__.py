"""What agents did: their sessions, their changes, their losses and the lessons from them."""

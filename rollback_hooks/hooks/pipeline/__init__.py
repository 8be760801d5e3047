"""From an event's bytes to the reply's."""

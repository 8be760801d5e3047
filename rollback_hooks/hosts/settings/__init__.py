"""Write our hooks into a host's settings, and keep them there."""

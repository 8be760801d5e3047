"""The library: what the command line, the hooks and the service all call."""

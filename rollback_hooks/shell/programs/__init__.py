"""What is known about each program that a command may run."""

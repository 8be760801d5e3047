"""What a shell command does to files, as far as its text tells. No part of the command is ever run."""

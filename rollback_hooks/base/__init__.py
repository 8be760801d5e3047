"""What every other package needs: errors, text, the system and the shared records."""

"""What each restoring command asks for."""

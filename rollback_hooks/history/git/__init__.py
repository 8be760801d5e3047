"""What calls did to git."""

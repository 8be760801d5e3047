"""Write stored files back to the disk."""

"""Results as aligned text. Nothing here prints."""

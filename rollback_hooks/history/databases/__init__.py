"""Record the databases that no checkpoint holds exactly, before and after each call that may write to them."""

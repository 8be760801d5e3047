"""Turn a goal into a plan that loses nothing."""

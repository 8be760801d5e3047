"""Read a workspace into its store."""

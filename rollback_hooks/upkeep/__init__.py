"""Keep a store small and sound: prune, collect, verify, purge."""

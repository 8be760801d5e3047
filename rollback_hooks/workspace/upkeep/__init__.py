"""Prune, collect, verify, purge and salvage a store."""

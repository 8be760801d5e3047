"""Put files and git back. `run.py` has the steps of every restore."""

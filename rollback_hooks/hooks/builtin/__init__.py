"""The built-in plugins. `order.py` lists them, and so shows the whole way of an event."""

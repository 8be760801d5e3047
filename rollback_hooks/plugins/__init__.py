"""The built-in handlers. Each module is an ordinary plugin; the registry loads all that are here."""

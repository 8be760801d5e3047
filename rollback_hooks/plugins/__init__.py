"""The built-in handlers. They are ordinary plugins, and use only the public interface."""

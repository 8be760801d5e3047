"""The records that all packages share: events, settings, effects and the `Host` class."""

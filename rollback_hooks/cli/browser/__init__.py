"""Browse and restore in the terminal. Only this package imports Textual."""

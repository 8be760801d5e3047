"""What /undo, /redo and a rewind do in an agent's chat. docs/chat.md is their manual."""

"""One pure step object per node. Each is handed the time and does no I/O."""

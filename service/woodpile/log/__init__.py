"""The append-only log: its reader, its writer, its epochs and its tree."""

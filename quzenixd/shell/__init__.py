"""What fails a command: the grammar of the shell, and the changes that make bash notice each failure."""

"""Attempts: requests and commands, their timeouts and their output. Nothing here decides or stores anything."""

"""Plays jobs forward through `decide`, with no database."""

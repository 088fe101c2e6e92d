"""Schedules, windows and times."""

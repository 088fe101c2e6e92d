"""Schedules, windows and times.

croniter knows no zones here, and only finds the days, because its rules for daylight saving differ from Debian's.
"""

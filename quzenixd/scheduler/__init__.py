"""Turns events into commits, and commits into work. The daemon, `run` and `wrap` use the same parts."""

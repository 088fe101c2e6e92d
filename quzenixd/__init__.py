"""A job scheduler that retries, locks, remembers and tells a person."""

__version__ = "3.0.0"

"""A job scheduler that retries, locks, remembers and tells a person."""

__version__ = "1.0.0"

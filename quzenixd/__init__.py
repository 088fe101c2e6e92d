"""A job scheduler that retries, locks, remembers and tells a person."""

__version__ = "0.1.0"

"""Decisions as plain functions: no I/O, no clock reads, no asyncio."""

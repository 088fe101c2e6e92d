"""What a job, its record, an event and a decision are.

Records are msgspec structs, because each decision copies and compares rows, and msgspec does both in C.
"""

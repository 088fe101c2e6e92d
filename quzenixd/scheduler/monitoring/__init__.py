"""What a process looks after at intervals. `monitor.py` makes each poll, and each other module is one duty in it."""

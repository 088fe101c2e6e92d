"""What a process looks after at intervals. `monitor.py` takes each look, and each other module is one duty in it."""

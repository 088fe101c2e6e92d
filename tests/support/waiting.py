import time
from pathlib import Path


def wait_for(condition, seconds=40, what=None):
    """Returns the condition's first true value. The deadline only bounds a failing test."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up after {seconds} s waiting for {what() if what else condition}")
        time.sleep(0.03)
    return value


def process_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False

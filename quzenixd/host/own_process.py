"""The daemon's own process: its limits and settings, and its replacement by a new release."""

import gc
import os
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path

from quzenixd.host import descriptors, processes

DAEMON_SIGNALS = {signal.SIGHUP, signal.SIGTERM, signal.SIGINT, signal.SIGUSR2}


def tune() -> None:
    descriptors.raise_limit()
    for number in signal.valid_signals():
        # Jobs would inherit an ignored signal, as under nohup, but not a handler. Popen restores Python's own two.
        if signal.getsignal(number) == signal.SIG_IGN and number not in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, lambda *_: None)
    for pid in processes.children():  # a holder from before this process executed itself anew
        threading.Thread(target=_reap, args=(pid,), daemon=True).start()
    sys.setswitchinterval(0.0002)  # a reload or a page in a thread must not make jobs late
    pace_collections(in_burst=False)


def _reap(pid: int) -> None:
    with suppress(ChildProcessError):
        os.waitpid(pid, 0)


def execute_anew() -> None:
    """Executes the program by the name that started it, which an upgrade may have pointed at a new release."""
    script = Path(sys.argv[0])
    if script.suffix != ".py" and os.access(script, os.X_OK):
        os.execv(script, sys.argv)
    os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])


def pace_collections(*, in_burst: bool) -> None:
    """What a burst makes is mostly gone soon after it, so a collection meanwhile would only make jobs late."""
    gc.set_threshold(300_000 if in_burst else 20_000, 20, 20)

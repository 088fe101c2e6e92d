import os
import signal
from types import SimpleNamespace

from quzenixd.holder.ending import Termination
from quzenixd.holder.process_table import ProcessInfo


def test_without_a_session_a_parent_is_signalled_before_its_children(monkeypatch):
    """A shell whose child ended first could exit before its own signal came, and never run its trap."""
    shell, child, grandchild = (
        ProcessInfo(pid, parent, 7, 7, started, False)
        for pid, parent, started in ((15, 1, 100), (16, 15, 100), (9, 16, 101))
    )
    family, sent = SimpleNamespace(session=None, members=lambda _: [grandchild, child, shell]), []
    monkeypatch.setattr(os, "kill", lambda pid, number: sent.append((pid, number)))
    Termination(family, signal.SIGINT, 30).step(None)
    assert [pid for pid, number in sent if number == signal.SIGINT] == [15, 16, 9]

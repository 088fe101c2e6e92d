"""Which pings of a watched job count."""

import pytest

from quzenixd.core.model.events import EndPinged, StartPinged
from tests.rules.record import Record

START = "start"


@pytest.mark.parametrize(
    ("pings", "states"),
    [
        ([(0, 1, "a"), (5, 1, "a")], ["failed"]),
        ([(0, None, "a"), (5, 1, "a")], ["failed"]),
        ([(0, START, "a"), (1, 0, "a"), (900, 0, "a")], ["succeeded"]),
        ([(0, 0, "a"), (1, 0, "b"), (2, 0, "a")], ["succeeded", "succeeded"]),
        ([(0, 0, "a"), (1, START, "a")], ["succeeded"]),
        ([(0, 0, "a"), (1, START, None), (2, 0, "a")], ["succeeded", "running"]),
        ([(0, 0, "a"), (1, 1, "a"), (2, 0, "a"), (3, 1, "a")], ["succeeded", "failed"]),
        ([(0, 0, "a"), (3600, START, "a"), (3601, 0, "a")], ["succeeded", "succeeded"]),
        ([(0, 1, None), (5, 1, None)], ["failed", "failed"]),
    ],
)
def test_a_ping_that_is_sent_again_counts_once(pings, states):
    record = Record(schedule="@every 86400s", ping_key="k" * 16)
    for seconds, signal, rid in pings:
        if signal == START:
            record.send(86400 + seconds, StartPinged, rid)
        else:
            record.send(86400 + seconds, EndPinged, signal, b"", rid)
    assert [run.state for run in record.runs] == states


def test_a_success_that_came_too_soon_counts_once():
    record = Record(schedule="@every 86400s", ping_key="k" * 16, min_duration_seconds=5)
    record.send(86400, StartPinged, "a")
    for now in (86401, 86402, 86500):
        record.send(now, EndPinged, 0, b"", "a")
    assert [run.state for run in record.runs] == ["failed"]
    assert [news for _, news in record.alerts] == ["opened"]

from datetime import datetime
from itertools import pairwise


def assert_no_slot_is_missing(history, period):
    """Each scheduled record begins where the one before it ended."""
    spans = sorted(
        (datetime.fromisoformat(run["scheduled_at"]).timestamp(), run["count"])
        for run in history
        if run["trigger"] == "schedule"
    )
    assert len(spans) > 1
    assert [
        (earlier, later) for earlier, later in pairwise(spans) if later[0] != earlier[0] + earlier[1] * period
    ] == []

"""What an alert says that `retry` will do."""

from quzenixd.core.model.domain_events import IncidentNotification
from quzenixd.core.model.events import Tick
from quzenixd.core.model.reasons import Cancelled
from quzenixd.core.model.runs import Attempt
from quzenixd.text.alerts import Sender, compose
from tests.rules.test_cleanups import UNCLEAN, ended, gone


def alert(record):
    (opened,) = record.said(IncidentNotification)
    return compose(opened, record.job, record.decide(110, Tick), Sender("here", "", None), 110, ())


def test_only_work_that_was_done_is_said_to_be_left_out():
    assert "repeats only the clean-up" in alert(ended(cleanup=UNCLEAN)).text
    assert "After a fix: quzenixd retry a" in alert(gone()).text


def test_after_a_cancel_the_title_names_the_cleanup_that_failed():
    title = alert(ended(Attempt("cancelled", detail=Cancelled()), UNCLEAN)).title
    assert title == "a failed on here: cancelled, and the clean-up failed: exit code 5"

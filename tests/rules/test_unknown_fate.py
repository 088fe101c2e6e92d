"""A POST that is cut off may have done its work."""

import pytest

from quzenixd.core.model.domain_events import AttemptFinished
from quzenixd.core.model.events import CancelRequested, OwnerGone
from quzenixd.core.model.reasons import Cancelled, Interrupted, MaybeDone
from quzenixd.core.model.runs import Attempt
from quzenixd.core.policy import retry
from tests.rules.record import Record, job_with

URL = "http://localhost/"


@pytest.mark.parametrize(("method", "fate"), [("POST", MaybeDone), ("GET", lambda cause: cause)])
def test_the_run_remembers_its_method_when_the_config_has_lost_the_job(method, fate):
    record = Record(url=URL, method=method).tick(100).given(job=job_with()).remove(101)
    record.on(102, OwnerGone, record.runs[0].token)
    assert record.said(AttemptFinished)[0].attempt.cause == fate(Interrupted("death"))


def test_a_cancel_by_force_says_so():
    record = Record(url=URL, method="POST").tick(100).on(101, CancelRequested, "ada", force=True)
    assert record.said(AttemptFinished)[0].attempt.cause == MaybeDone(Cancelled())
    assert record.states() == ["cancelled"]


def test_a_cancel_after_the_request_went_out_says_so():
    attempt = Attempt("cancelled", detail=Cancelled())
    retry.note_unknown_fate(job_with(url=URL, method="POST"), attempt)
    assert attempt.cause == MaybeDone(Cancelled())

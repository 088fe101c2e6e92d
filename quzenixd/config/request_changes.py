"""Names the HTTP jobs that mean something else than they did in 2.0.0."""

from quzenixd.config.reader import Reader
from quzenixd.core.model.job import Job, Request
from quzenixd.core.model.runs import Attempt
from quzenixd.core.policy import retry

_OF_UNKNOWN_FATE = (
    Attempt("timeout"),
    Attempt("connection"),
    Attempt("interrupted"),
    Attempt("redirect", status=302),
    Attempt("too_fast"),
    *(Attempt("http_status", status=status) for status in retry.UNKNOWN_FATE_STATUSES),
)
_REDIRECTS = (
    "this job, and any other HTTP job without expect_body, now fails if it is redirected to a maintenance, error, "
    "parking or front page. `quzenixd why JOB` shows where a redirect ended. If that page is right, set expect_body"
)
_EXPECTED_REDIRECTS = (
    "a redirect that expect_status allows now fails if it leads to a page such as /login or /error. "
    "If that page is the right one, set expect_body"
)
_WHOLE_RESPONSE = (
    "reject_output now searches all of the response, and no longer only its first MiB. "
    "Choose a text that a good response never has"
)


class RequestChanges:
    def __init__(self) -> None:
        self._told_of_redirects = False

    def note(self, job: Job, reader: Reader, line: int, where: str) -> None:
        request = job.action
        if not isinstance(request, Request):
            return
        if job.idempotent is None and _was_sent_again(job):
            message = (
                f"this {request.method} is no longer sent again if the work may have been done, as after a timeout. "
                "If doing it twice does no harm, set idempotent: true"
            )
            reader.changed(line, where, message)
        if request.expected_redirects and request.minds_dead_ends:
            reader.changed(line, where, _EXPECTED_REDIRECTS)
        if request.reject_output:
            reader.changed(line, where, _WHOLE_RESPONSE)
        # A config cannot show which servers redirect, so one note stands for all.
        if request.follow_redirects and not request.expects_a_body and not self._told_of_redirects:
            self._told_of_redirects = True
            reader.changed(line, where, _REDIRECTS)


def _was_sent_again(job: Job) -> bool:
    return job.max_retries > 0 and any(retry.why_not_retryable(job, each) is None for each in _OF_UNKNOWN_FATE)

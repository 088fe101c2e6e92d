"""Pauses, and what pauses and windows do to a retry's budget."""

import pytest

from quzenixd.core.model.domain_events import JobPaused, JobResumed
from quzenixd.core.model.events import PauseRequested, ResumeRequested, RetryRequested
from quzenixd.core.model.job_state import FOREVER, Pause
from quzenixd.core.model.reasons import Inapplicable, NotScheduled, OutOfTime, Paused
from tests.rules.record import COMMAND, WATCHED, Record


def paused(*pauses):
    """All begin at 10. Each is (by, seconds, note, of_all)."""
    record = Record(schedule="@daily")
    for pause in pauses:
        record.on(10, PauseRequested, *pause)
    return record


def ends(record):
    return [(pause.by, pause.until, pause.note) for pause in record.state.pauses]


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        pytest.param(("ada", 90, None), [("ada", 100, "disk")], id="it lengthens its twin"),
        pytest.param(("ada", 90, "disk"), [("ada", 100, "disk")], id="also with the same note"),
        pytest.param(("ada", 5, None), [("ada", 50, "disk")], id="it shortens nothing"),
        pytest.param(("ada", 5, "net"), [("ada", 50, "disk"), ("ada", 15, "net")], id="another note"),
        pytest.param(("bob", 5, None), [("ada", 50, "disk"), ("bob", 15, None)], id="another person"),
        pytest.param(("ada", 5, None, True), [("ada", 50, "disk"), ("ada", 15, None)], id="a pause of all"),
    ],
)
def test_a_second_pause(second, expected):
    assert ends(paused(("ada", 40, "disk"), second)) == expected


def test_the_jobs_own_pause_comes_before_a_pause_of_all():
    assert [pause.by for pause in paused(("all", 40, None, True), ("own", 40)).state.pauses] == ["own", "all"]


def test_the_twenty_first_pause_only_lengthens_the_first():
    record = paused(*[(f"user {number}", 40) for number in range(20)], ("last", 90))
    assert [pause.until for pause in record.state.pauses] == [100] + [50] * 19


def test_the_answer_says_how_long_the_job_is_really_paused():
    first, second = paused(("ada", None), ("bob", 5, "net", True)).said(JobPaused)
    assert first == JobPaused(Pause(10, FOREVER, "ada"), FOREVER)
    assert second == JobPaused(Pause(10, 15, "bob", "net", of_all=True), FOREVER)


@pytest.mark.parametrize(
    ("options", "refusal", "left"),
    [
        ({}, None, []),
        ({"of_all": True}, None, ["own"]),
        ({"ends_by": 100}, None, []),
        ({"ends_by": 99}, Inapplicable("other_pause"), ["own", "all"]),
    ],
)
def test_what_resume_ends(options, refusal, left):
    record = paused(("own", 40), ("all", 90, None, True))
    assert record.send(20, ResumeRequested, "bob", **options) == refusal
    assert [pause.by for pause in record.state.pauses] == left
    assert record.said(JobResumed) == ([] if left else [JobResumed("bob")])


def test_resume_says_nothing_about_a_job_that_is_not_paused():
    assert not paused().on(20, ResumeRequested, "bob").said(JobResumed)


def test_resume_does_not_lengthen_a_pause_that_is_over():
    record = (
        Record().on(10, PauseRequested, "ada", 40).on(10, PauseRequested, "bob", 500).on(150, ResumeRequested, "bob")
    )
    assert record.fates() == [(100, 1, Paused("bob"))]


def test_the_job_wakes_when_its_last_pause_ends():
    record = paused(("ada", 40), ("bob", 90))
    assert record.next_wakeup == 100 and ends(record.tick(50)) == [("bob", 100, None)]
    assert (ends(record.tick(100)), record.next_wakeup) == ([], 86400)


@pytest.mark.parametrize(
    ("keys", "process", "now", "fate"),
    [
        pytest.param({}, None, 159, "waiting", id="on time"),
        pytest.param({}, None, 160, NotScheduled(), id="late"),
        pytest.param({}, COMMAND, 110, NotScheduled(), id="no daemon"),
        pytest.param(WATCHED, None, 110, NotScheduled(), id="watched"),
    ],
)
def test_a_pause_excuses_no_slot_that_came_before_it(keys, process, now, fate):
    record = Record(**keys)
    daemon = record.process
    record.given(process=process or daemon).on(now, PauseRequested, "ada", 30)
    assert record.given(process=daemon).tick(now).fates() == [(100, 1, fate)]


def retrying(**keys):
    """Its first attempt lasted from 1000 to 1010, and the next is due at 1070."""
    return Record(schedule="@every 1000s", **keys).tick(1000).finish(1010, 75)


def test_pauses_that_overlap_give_their_time_back_once():
    record = retrying().on(1020, PauseRequested, "ada", 100).on(1050, PauseRequested, "bob", 200)
    assert record.tick(1130).runs[0].budget_from == 1000
    assert record.tick(1300).runs[0].budget_from == 1000 + 230


def test_a_pause_gives_back_only_the_time_after_the_attempt():
    record = Record(schedule="@every 1000s").tick(1000).on(1002, PauseRequested, "ada", 100).finish(1010, 75)
    assert record.tick(1102).runs[0].budget_from == 1000 + 92
    record = Record(schedule="@every 1000s").tick(1000).on(1002, PauseRequested, "ada", 5).finish(1010, 75)
    assert record.runs[0].budget_from == 1000


def test_a_pause_gives_nothing_back_to_an_attempt_that_is_running():
    record = retrying().tick(1070).on(1080, PauseRequested, "ada", 10).tick(1090)
    assert record.runs[0].budget_from == 1000


@pytest.mark.parametrize(("budget", "attempt", "reason"), [(100, 2, None), (48, 1, OutOfTime(48))])
def test_a_retry_waits_for_a_windows_end_and_that_time_is_not_elapsed(budget, attempt, reason):
    record = retrying(window=(1050, 1500)).reload(1020, max_elapsed_seconds=budget).tick(1070)
    assert (record.runs[0].state, record.next_wakeup, record.state.owed_since) == ("waiting", 1500, None)
    (run,) = record.tick(1500).runs
    assert (run.attempt, run.reason, run.budget_from) == (attempt, reason, 1000 if reason else 1450)


def test_retry_starts_one_attempt_in_a_window_and_the_next_one_waits_again():
    record = retrying(window=(1015, 1500)).on(1020, RetryRequested, "ada")
    assert record.runs[0].attempt == 2
    assert record.finish(1030, 75).follow_until(1499).runs[0].attempt == 2

"""`only_if`, `wait_seconds` and `max_age_seconds`. The job has a slot every 100 s, unless a test says otherwise."""

import dataclasses

import pytest

from quzenixd.core.model.decision import LockQueue, PassLock, Ping, Stop, WaitForPermit
from quzenixd.core.model.domain_events import AttemptFinished, LateResult, SlotsLost, SlotsPassed
from quzenixd.core.model.events import (
    AttemptEnded,
    CancelRequested,
    ClockCorrected,
    OwnerGone,
    ParentEnded,
    PauseRequested,
    ResumeRequested,
    RetryRequested,
    RunRequested,
    StartRequested,
)
from quzenixd.core.model.job_state import Skips
from quzenixd.core.model.reasons import (
    ConditionBroken,
    ExitCode,
    Interrupted,
    JobBusy,
    KilledBy,
    NotNow,
    Paused,
    ProcessGone,
    TimedOut,
)
from quzenixd.core.model.runs import Attempt, Downtime, ParentResult, Wait
from quzenixd.core.model.troubles import NoSuccess, NotStarted
from tests.rules.record import COMMAND, Record

DAY = 86400
PINGS = {name: f"http://localhost/{name}" for name in ("ping_url", "ping_start_url", "ping_fail_url")}


def asking(**keys):
    return Record(only_if="ready", **keys).tick(100)


def test_a_condition_is_asked_before_the_attempt_and_is_none_itself():
    record = asking(**PINGS)
    (run,) = record.runs
    assert (record.started(), run.state, run.attempt, run.owner, run.node) == (
        ["condition"],
        "waiting",
        0,
        "daemon",
        "here",
    )
    assert record.tick(101).started() == ["condition"] and not record.said(Ping)
    assert record.answer(102).started() == ["condition", 1] and len(record.said(Ping)) == 1
    assert record.runs[0].allowed_at is None


def test_with_no_daemon_the_command_that_asked_goes_on():
    record = Record(COMMAND, only_if="ready", wait_seconds=50).on(2, StartRequested, "ada")
    assert record.answer(3, 1).tick(4).answer(5).started() == ["condition", "condition", 1]


def test_the_attempt_takes_over_the_permit_of_its_condition():
    assert asking().given(free_permits=0).answer(101).started() == ["condition", 1]
    record = Record(only_if="ready").given(free_permits=0).tick(100)
    assert not record.started() and record.said(WaitForPermit)


def test_a_yes_counts_only_in_its_own_commit():
    record = asking().on(101, PauseRequested, "ada", 10).answer(102)
    assert record.started() == ["condition"]
    assert record.tick(111).started() == ["condition", "condition"]


def test_a_job_that_cannot_start_here_fails_aloud_without_asking():
    record = Record(only_if="ready")
    assert record.given(job=dataclasses.replace(record.job, fault="no secret")).tick(100).started() == [1]


def test_not_now_skips_the_slot_and_is_no_success_and_no_failure():
    record = asking(**PINGS).answer(101, 1, b"looking\n10%\r  no disk \n\n")
    assert record.fates() == [(100, 1, NotNow(1, "no disk"))] and record.runs[0].owner is None
    assert (record.state.failures, record.state.recent, record.state.debt, record.state.owed_since) == (
        0,
        "",
        None,
        None,
    )
    assert not record.said(Ping) and not record.said(AttemptFinished) and record.next_wakeup == 200


@pytest.mark.parametrize("code", [1, 75, 125, 128, 160, 255])
def test_these_codes_mean_not_now(code):
    assert asking().answer(101, code).fates() == [(100, 1, NotNow(code))]


@pytest.mark.parametrize(
    "answer",
    [
        *(Attempt("exit_code", code) for code in (126, 127, 129, 159)),
        Attempt("signal", detail=KilledBy(9)),
        Attempt("timeout", detail=TimedOut(60)),
    ],
)
def test_a_broken_condition_fails_the_attempt_and_owes_no_cleanup(answer):
    record = asking(**{"finally": "tidy"}).answer(101, answer, b"oops")
    (attempt,) = (each.attempt for each in record.said(AttemptFinished))
    assert (attempt.outcome, attempt.detail, attempt.number) == ("condition", ConditionBroken(answer.cause), 1)
    assert (attempt.output, attempt.output_bytes, attempt.output_offset) == (b"oops", 4, 0)
    assert (record.states(), record.started(), record.alerts) == (["failed"], ["condition"], [(101, "opened")])


def test_it_is_asked_again_before_each_retry_and_a_final_no_leaves_the_failure():
    record = asking(retry_delay_seconds=5).answer(101).finish(102, 75).tick(107).answer(108, 1)
    assert record.started() == ["condition", 1, "condition"]
    assert record.fates() == [(100, 1, NotNow(1))] and record.states() == ["failed"]
    assert record.state.incident.trouble.cause == ExitCode(75) and record.state.skips is None


def test_a_wait_asks_less_and_less_often_and_once_more_at_its_end():
    record, asked = asking(wait_seconds=600, schedule="@every 10000s").tick(10000), []
    while record.runs[0].live:
        asked.append(record.next_wakeup if not record.runs[0].is_asking else 10000)
        record.tick(asked[-1]).answer(asked[-1], 1)
    gaps = [later - earlier for earlier, later in zip(asked, asked[1:], strict=False)]  # noqa: RUF007
    assert (gaps[:5], gaps[5], max(gaps), asked[-1]) == ([1] * 5, 1.25, 60, 10600)
    assert record.fates() == [(10000, 1, NotNow(1))] and len(record.said(SlotsPassed)) == 1


def test_waiting_holds_no_shared_lock_and_is_not_overdue():
    record = asking(wait_seconds=90, lock="disk", grace_seconds=5)
    assert record.runs[0].ticket == 1
    record.answer(101, 1)
    assert record.runs[0].wait == Wait(NotNow(1), since=101, ask_at=102)
    assert (record.runs[0].lock, record.said(PassLock), record.state.owed_since) == (None, [PassLock("disk")], None)
    assert not record.tick(101.5).alerts and record.next_wakeup == 102


def test_a_condition_is_asked_only_once_the_lock_is_free():
    record = Record(only_if="ready", lock="disk").given(lock_queue=LockQueue(1, 1)).tick(100)
    assert not record.started()


def test_a_wait_ends_at_the_next_slot_which_is_then_asked():
    record = asking(wait_seconds=1000).answer(199.5, 1).tick(200)
    assert record.fates() == [(100, 1, NotNow(1)), (200, 1, "waiting")] and record.runs[1].is_asking


def test_a_question_is_stopped_when_the_next_slot_ends_its_wait():
    record = asking(wait_seconds=1000).answer(101, 1).tick(199).tick(200)
    (stop,) = record.said(Stop)
    assert (stop.run.scheduled_at, stop.run.is_asking, stop.at_once) == (100, True, True)


def test_a_childs_wait_ends_at_its_parents_next_slot_but_not_at_a_rerun():
    record = Record(after="parent", only_if="ready", wait_seconds=1000, overlap="skip")
    record.on(101, ParentEnded, ParentResult("a", "parent", 1, 100, 100)).answer(102, 1)
    record.on(102.5, ParentEnded, ParentResult("a", "parent", 1, 300, 300, rerun=1))
    assert record.states() == ["waiting", "waiting"]
    record.on(201, ParentEnded, ParentResult("a", "parent", 1, 200, 200))
    assert record.fates()[0] == (100, 1, NotNow(1)) and record.runs[2].is_asking


def test_a_pause_that_outlasts_a_wait_is_why_the_slot_was_skipped():
    record = asking(wait_seconds=1000).answer(101, 1).on(101.5, PauseRequested, "ada", None).tick(200)
    assert [reason for *_, reason in record.fates()] == [Paused("ada"), Paused("ada")]


def test_skips_in_a_row_share_a_record_with_the_newest_line():
    record = asking().answer(101, 1, b"one").tick(200).answer(201, 1, b"two").tick(300).answer(301, 1, b"three")
    assert record.fates() == [(100, 3, NotNow(1, "three"))]
    assert (record.runs[0].last_slot, record.state.records, record.state.skips) == (300, 1, Skips(3, 101))
    record.tick(400).answer(401, 2).tick(500).answer(501).finish(502).tick(600).answer(601, 2)
    assert [slots for _, slots, _ in record.slots()] == [3, 1, 1, 1]
    assert [run.open for run in record.runs] == [0, 0, 0, 1] and record.state.skips == Skips(1, 601)


def test_skips_with_a_missed_slot_between_them_do_not_share_a_record():
    record = asking().answer(101, 1).tick(300).answer(301, 1)
    assert record.slots() == [(100, 1, "skipped"), (200, 1, "missed"), (300, 1, "skipped")]
    assert len(record.said(SlotsLost)) == 1 and record.state.debt is None


def test_retry_is_for_a_skipped_slot_and_asks_again():
    record = asking().answer(101, 1).on(110, RetryRequested, "ada").answer(111, 1)
    assert record.state.skips == Skips(1, 101)
    record.on(120, RetryRequested, "ada").answer(121)
    assert (record.runs[-1].scheduled_at, record.runs[-1].key, record.runs[-1].by) == (100, record.runs[0].id, "ada")


def test_retry_ends_the_pause_between_two_questions_but_not_a_question():
    record = asking(wait_seconds=90).answer(101, 1).on(101.5, RetryRequested, "ada")
    assert record.started() == ["condition"] * 2 and record.runs[0].by is None
    assert isinstance(record.send(101.6, RetryRequested, "ada"), JobBusy)


def test_run_asks_once_and_does_not_count():
    record = Record(only_if="ready", wait_seconds=90).on(10, RunRequested, "ada").answer(11, 1)
    assert record.fates() == [(10, 1, NotNow(1))] and not record.runs[0].open
    assert (record.state.skips, record.state.undone, record.state.today) == (None, None, "")


def test_force_does_not_pass_a_condition():
    assert Record(only_if="ready").on(10, StartRequested, "ada", force=True).started() == ["condition"]


def test_a_cancel_ends_the_question_and_its_answer_is_no_news():
    record = asking()
    token = record.runs[0].token
    record.on(101, CancelRequested, "ada").on(102, AttemptEnded, token, Attempt("success"), record.job)
    (stop,) = record.said(Stop)
    assert (stop.run.token, stop.at_once, record.runs[0].step) == (token, True, None)
    assert (record.states(), record.started(), record.said(LateResult)) == (["cancelled"], ["condition"], [])


def test_a_question_that_was_cut_off_is_asked_again_and_can_become_overdue():
    record = asking(grace_seconds=5)
    assert record.on(101, OwnerGone, record.runs[0].token).started() == ["condition"] * 2
    record.answer(102, Attempt("interrupted", detail=Interrupted("holder")))
    assert (record.runs[0].owner, record.next_wakeup) == (None, 103)
    assert record.tick(103, 105).state.incident.trouble == NotStarted(100, "turn")


def test_a_run_by_hand_ends_with_the_process_that_was_asking():
    record = Record(only_if="ready").given(process=COMMAND).on(10, RunRequested, "ada")
    assert record.answer(11, Attempt("cancelled")).fates() == [(10, 1, ProcessGone())]
    record.on(20, RunRequested, "ada").answer(21)
    assert record.runs[1].owner == "command" and record.runs[1].state == "running"


def test_a_corrected_clock_does_not_lengthen_a_wait():
    record = Record(only_if="ready", wait_seconds=50, max_age_seconds=10 * DAY).tick(DAY).answer(DAY + 1, 1)
    record.stored(updated_at=DAY + 1, age_from=DAY - 10, skips=Skips(1, DAY)).on(102, ClockCorrected, DAY - 100)
    assert (record.runs[-1].wait.since, record.state.age_from, record.state.skips.since) == (101, 90, 100)
    assert record.runs[-1].is_asking and record.state.undone.slot == 102


def skipping(schedule, until, **keys):
    record = Record(only_if="ready", schedule=schedule, **keys)
    while record.next_wakeup <= until:
        now = record.next_wakeup
        if any(run.is_asking for run in record.tick(now).runs):
            record.answer(now, 1)
    return record


@pytest.mark.parametrize(
    ("schedule", "first", "overdue_at"),
    [("@every 6h", DAY / 4, 1.25 * DAY), ("@every 3d", 3 * DAY, 6 * DAY), ("@every 30d", 30 * DAY, 38 * DAY)],
)
def test_by_default_the_second_skip_is_overdue_between_one_day_and_eight(schedule, first, overdue_at):
    record = skipping(schedule, overdue_at + 2 * DAY)
    assert record.alerts == [(overdue_at, "opened")]
    assert record.state.incident.trouble == NoSuccess(first, None, NotNow(1))


def test_a_slot_that_runs_at_the_deadline_is_not_overdue_while_it_asks():
    record = skipping("@every 12h", DAY).tick(1.5 * DAY)
    assert not record.alerts and not record.answer(1.5 * DAY + 1).alerts and record.state.skips is None


def test_a_standby_is_never_overdue_and_its_lost_slots_open_no_incident():
    record = skipping("@every 1d", 20 * DAY, max_age_seconds=0).tick(21.5 * DAY)
    assert not record.alerts and len(record.said(SlotsLost)) == 1


def test_only_a_success_ends_the_incident():
    record = skipping("@every 1d", 3 * DAY).tick(4 * DAY).answer(4 * DAY)
    assert record.alerts == [(2 * DAY, "opened")]
    assert record.finish(4 * DAY + 1).alerts[1:] == [(4 * DAY + 1, "recovered")]


def test_a_pause_stops_the_time_of_skipping():
    record = skipping("@every 30d", 30 * DAY).on(31 * DAY, PauseRequested, "ada", 20 * DAY).follow_until(59 * DAY)
    assert record.alerts == [(58 * DAY, "opened")]


def test_max_age_counts_from_the_last_success_whatever_the_cause():
    record = Record(max_age_seconds=250, notify_after_failures=9).tick(100).finish(110).tick(200).finish(201, 1)
    record.tick(300).finish(301, 1)
    assert record.next_wakeup == 360 and record.tick(360).alerts == [(360, "opened")]
    assert record.state.incident.trouble == NoSuccess(110, 250, record.runs[-1].reason)
    assert record.tick(361).state.incident.cause_since == 360


def test_a_new_job_and_one_that_is_put_back_get_all_their_time():
    record = Record(max_age_seconds=50, schedule="@manual")
    assert record.next_wakeup == 51 and record.reload(20).next_wakeup == 51
    assert record.remove(30).given(listed=True).reload(500).next_wakeup == 550


@pytest.mark.parametrize(("window", "overdue_at"), [(None, 151), ((10, 30), 171), ((30, 80), 171), ((140, 400), 411)])
def test_pauses_and_windows_do_not_count_as_age_even_where_they_overlap(window, overdue_at):
    record = Record(max_age_seconds=100, schedule="@manual", window=window).on(50, PauseRequested, "ada", None)
    assert not record.tick(99).alerts
    record.on(100, ResumeRequested, "ada").follow_until(1000)
    assert record.alerts == [(overdue_at, "opened")]


@pytest.mark.parametrize(("cause", "overdue_at"), [("clock", 36150), ("asleep", 36150), ("database", 36102)])
def test_time_that_was_slept_through_or_jumped_over_is_no_run_time(cause, overdue_at):
    record = Record(warn_after_seconds=50, schedule="@manual").on(120, StartRequested, "ada").stored(updated_at=120)
    record.given(downtime=Downtime(122, 36102, cause)).tick(36102).stored(updated_at=36102).follow_until(40000)
    assert record.alerts == [(overdue_at, "opened")]


def test_a_second_sleep_and_a_second_pause_add_to_the_first():
    record = Record(warn_after_seconds=50, schedule="@manual").on(120, StartRequested, "ada")
    for since, until in ((122, 1122), (1123, 2123)):
        record.stored(updated_at=since).given(downtime=Downtime(since, until, "asleep")).tick(until)
    assert record.next_wakeup == 2170
    record = Record(max_age_seconds=100, schedule="@manual")
    record.on(10, PauseRequested, "ada", 5).on(20, PauseRequested, "ada", 5).tick(30)
    assert record.next_wakeup == 111


def test_only_an_attempt_that_counts_ends_the_skipping():
    record = asking().answer(101, 1, b"\xff").on(110, RunRequested, "ada").answer(111).finish(112)
    assert record.state.skips == Skips(1, 101) and record.runs[0].reason.line == "\ufffd"


def test_a_job_that_is_failing_gets_no_second_cause_for_its_age():
    record = Record(max_age_seconds=150).tick(100).finish(101, 1).tick(190)
    assert record.state.incident.trouble.cause == ExitCode(1)


def test_with_max_age_the_alert_counts_from_the_last_success_and_not_from_the_skips():
    record = asking(max_age_seconds=150).answer(101).finish(102).tick(200).answer(201, 1).tick(252)
    assert record.state.incident.trouble == NoSuccess(102, 150, NotNow(1))
    assert Record(max_age_seconds=50).tick(51).state.incident.trouble == NoSuccess(1, 50)


@pytest.mark.parametrize(("max_age", "ends"), [(0, ["standing_by"]), (9 * DAY, [])])
def test_not_now_ends_the_overdue_incident_of_a_standby_alone(max_age, ends):
    record = asking(max_age_seconds=max_age, warn_after_seconds=10).answer(100).tick(120)
    record.on(121, CancelRequested, "ada").finish(122, Attempt("cancelled")).tick(200).answer(201, 1)
    assert [kind for _, kind in record.alerts] == ["opened", *ends]

"""`finally`, `expect_file` and `warning_codes`."""

import pytest
from msgspec.structs import replace

from quzenixd.core.model import totals
from quzenixd.core.model.decision import NextRerun, PassLock, Start, Stop
from quzenixd.core.model.domain_events import (
    AttemptFinished,
    LastFailureNotification,
    OutputNotification,
    WarningNotification,
)
from quzenixd.core.model.events import (
    AttemptEnded,
    CancelRequested,
    OwnerGone,
    PauseRequested,
    RerunRequested,
    RetryRequested,
    RunRequested,
)
from quzenixd.core.model.job_state import Unfinished
from quzenixd.core.model.reasons import (
    BadFile,
    Cancelled,
    CleanupFailed,
    CouldNotStart,
    ExitCode,
    Inapplicable,
    Interrupted,
    MaybeDone,
    NodeGone,
    NotCleanedUp,
)
from quzenixd.core.model.runs import Attempt, Cleanup
from quzenixd.text import reasons
from quzenixd.text.reasons import cause
from tests.rules.record import COMMAND, NODE, Record

TIDY = {"finally": "tidy"}
CLEAN, UNCLEAN = Cleanup(), Cleanup(ExitCode(5), "it is busy")
ELSEWHERE = replace(NODE, owner="other", node="there", machine="there")
SHRUNK = Attempt("file", 0, detail=BadFile("/dump", "shrunk", 9, 100), files={"/dump": 9})


def ended(result=0, cleanup=CLEAN, **keys):
    attempt = result if isinstance(result, Attempt) else Attempt("exit_code" if result else "success", result)
    return Record(**TIDY | keys).tick(100).finish(110, replace(attempt, cleanup=cleanup))


def attempts(record):
    return [each.attempt for each in record.said(AttemptFinished)]


def lose_owner(record, now):
    return record.on(now, OwnerGone, record.runs[-1].token)


def test_that_it_is_owed_is_stored_before_the_command_starts():
    assert Record(**TIDY).tick(100).runs[0].owes_cleanup and not Record().tick(100).runs[0].owes_cleanup


def test_what_the_holder_has_cleaned_up_takes_no_step():
    record = ended()
    assert (record.states(), record.started(), record.runs[0].owes_cleanup) == (["succeeded"], [1], 0)


def test_a_command_that_never_started_owes_none():
    record = ended(Attempt("spawn", detail=CouldNotStart("no such file")), None)
    assert (record.states(), record.started()) == (["failed"], [1])


def test_a_good_attempt_fails_for_its_cleanup_and_is_not_repeated():
    record = ended(Attempt("success", 0, output=b"fine", output_bytes=4), UNCLEAN, retry_on="any")
    (attempt,) = attempts(record)
    assert (attempt.outcome, attempt.detail) == ("cleanup", CleanupFailed(ExitCode(5)))
    assert record.fates() == [(100, 1, NotCleanedUp())] and record.state.incident.output == "it is busy"
    trouble = record.state.incident.trouble
    assert (trouble.attempts[0].cleanup, trouble.output_bytes) == (None, 0)


def test_a_failed_attempt_keeps_its_cause_and_the_alert_has_both():
    record = ended(Attempt("exit_code", 1, output=b"no space"), UNCLEAN)
    trouble = record.state.incident.trouble
    assert (trouble.cause, trouble.attempts[0].cleanup, record.state.incident.output) == (
        ExitCode(1),
        ExitCode(5),
        "no space",
    )
    assert record.state.unfinished is None and record.on(120, RetryRequested, "ada").started() == [1, 1]
    assert ended(75, UNCLEAN).states() == ["waiting"]


def test_a_cancel_does_not_excuse_a_failed_cleanup():
    assert ended(Attempt("cancelled", detail=Cancelled())).states() == ["cancelled"]
    record = ended(Attempt("cancelled", detail=Cancelled()), UNCLEAN)
    assert (record.fates(), record.alerts) == ([(100, 1, NotCleanedUp())], [(110, "opened")])


def test_retry_repeats_only_the_cleanup_on_its_node_and_asks_no_condition():
    record = Record(NODE, only_if="ready", retry_on="any", **TIDY).tick(100).answer(101)
    record.finish(110, Attempt("success", 0, cleanup=UNCLEAN))
    assert record.state.unfinished == Unfinished("here", file=False, cleanup=True)
    assert record.given(process=ELSEWHERE).on(120, RetryRequested, "ada").started() == ["condition", 1]
    record.given(process=NODE).tick(121).finish(122, Attempt("exit_code", 6, output=b"still busy"))
    assert (attempts(record)[-1].detail, record.state.incident.output) == (CleanupFailed(ExitCode(6)), "still busy")
    record.on(130, RetryRequested, "ada").finish(131)
    assert record.started() == ["condition", 1, "cleanup", "cleanup"]
    assert (record.states(), record.alerts[-1]) == (["failed", "failed", "succeeded"], (131, "recovered"))
    assert record.state.unfinished is None and attempts(record)[-1].exit_code is None


def test_a_later_slot_leaves_nothing_unfinished_of_an_earlier_one():
    record = ended(0, UNCLEAN, catch_up_seconds=0).tick(290)
    assert (record.state.failed_slot, record.state.unfinished) == (200, None)


def test_a_slot_waits_for_a_retry_that_does_none_of_the_work():
    record = ended(0, UNCLEAN).on(190, RetryRequested, "ada").tick(200)
    assert record.states() == ["failed", "running", "waiting"]
    assert record.finish(210).started() == [1, "cleanup", 1]


def retry_for_a_node_that_is_away():
    record = Record(NODE, **TIDY).tick(100).finish(110, Attempt("success", 0, cleanup=UNCLEAN))
    return record.given(process=ELSEWHERE).on(120, RetryRequested, "ada")


def test_a_cleanup_that_waits_for_its_node_costs_no_slot():
    record = retry_for_a_node_that_is_away().tick(200).finish(201, Attempt("success", 0, cleanup=CLEAN)).tick(300)
    assert record.states() == ["failed", "waiting", "succeeded", "running"]


def test_a_late_cleanup_does_not_mend_the_failure_of_a_later_slot():
    record = retry_for_a_node_that_is_away().tick(200).finish(201, Attempt("exit_code", 1, cleanup=CLEAN))
    record.given(process=NODE).tick(210).finish(211)
    assert record.states() == ["failed", "succeeded", "failed"]
    assert (record.state.failures, record.alerts) == (2, [(110, "opened")])


def test_the_output_of_the_work_is_sent_although_its_cleanup_fails_and_that_of_the_cleanup_is_not():
    record = ended(Attempt("success", 0, output=b"disk 95% full"), UNCLEAN, notify_on_output=True)
    record.on(120, RetryRequested, "ada").finish(121, Attempt("success", 0, output=b"unlocked"))
    assert [each.attempt.output for each in record.said(OutputNotification)] == [b"disk 95% full"]


def test_retry_has_nothing_left_to_do_once_finally_is_taken_out():
    record = ended(0, UNCLEAN).reload(115, **{"finally": None}).on(120, RetryRequested, "ada")
    assert (record.states(), record.started()) == (["failed", "succeeded"], [1])


def test_a_request_stays_open_and_keeps_its_lock_until_a_step_has_cleaned_up():
    record = Record(url="http://localhost/", lock="disk", **TIDY).tick(100).on(101, PauseRequested, "ada", None)
    record.given(free_permits=0).finish(110, Attempt("success", status=200))
    (run,) = record.runs
    assert (record.started(), run.state, run.attempt, run.step.outcome) == ([1, "cleanup"], "running", 1, "success")
    assert not attempts(record) and not record.said(PassLock) and run.due_at is None
    (attempt,) = attempts(record.finish(115, Attempt("success", 0, output=b"removed")))
    assert (attempt.status, attempt.duration, attempt.finished_at) == (200, 10, 115)
    assert (attempt.cleanup.failure, attempt.cleanup.output) == (None, "removed")
    assert (record.states(), record.runs[0].step, len(record.said(PassLock))) == (["succeeded"], None, 1)


def test_after_a_crash_it_runs_before_the_retry():
    record = lose_owner(Record(retry_on="any", retry_delay_seconds=0, **TIDY).tick(100), 110)
    assert record.started() == [1, "cleanup"] and record.runs[0].step.outcome == "interrupted"
    assert record.finish(111).started() == [1, "cleanup", 2] and attempts(record)[0].detail == Interrupted("death")


def test_one_that_was_cut_off_runs_again_but_not_for_ever():
    record = Record(url="http://localhost/", method="POST", **TIDY).tick(100).finish(101, Attempt("success"))
    for now in range(110, 114):
        lose_owner(record, now)
    assert record.started() == [1, "cleanup", "cleanup-1", "cleanup-2", "cleanup-3"]
    assert attempts(record)[0].detail == CleanupFailed(Interrupted("death"))


def test_a_daemon_that_is_stopping_leaves_it_to_the_next():
    record = Record(**TIDY).tick(100).given(stopping=True).finish(110)
    assert (record.started(), record.runs[0].owner, record.state.wake_at) == ([1], None, 0)
    assert record.given(stopping=False).tick(9000).started() == [1, "cleanup"]


def test_a_run_by_hand_stays_with_its_process():
    record = Record(url="http://localhost/", **TIDY).given(process=COMMAND).on(10, RunRequested, "ada").finish(11)
    assert record.runs[0].owner == "command" and record.finish(12).states() == ["succeeded"]


def test_a_forced_cancel_owes_it_and_a_second_one_gives_it_up():
    record = Record(**TIDY).tick(100).on(101, CancelRequested, "ada", force=True)
    assert record.started() == [1, "cleanup"] and record.said(Stop)[0].run.step is None
    record.on(102, CancelRequested, "ada", force=True)
    assert record.said(Stop)[1].run.is_cleaning_up
    assert (record.fates(), record.alerts) == ([(100, 1, Cancelled("ada"))], [])


def test_a_forced_cancel_of_the_clean_up_leaves_the_work_done():
    record = Record(**TIDY).tick(100).on(101, CancelRequested, "ada", force=True)
    record.finish(102, Attempt("success", 0, cleanup=Cleanup(Cancelled())))
    assert (record.fates(), record.alerts) == ([(100, 1, Cancelled("ada"))], [])
    assert record.on(103, RetryRequested, "ada").started() == [1, "cleanup", "cleanup"]


def test_one_that_the_config_no_longer_has_is_told():
    record = lose_owner(Record(**TIDY).tick(100).reload(101, **{"finally": None}), 110)
    assert isinstance(record.state.incident.trouble.attempts[0].cleanup, CouldNotStart)


def test_another_node_leaves_it_to_its_own_for_a_minute():
    record = Record(NODE, **TIDY).tick(100).given(process=ELSEWHERE).on(110, CancelRequested, "ada", force=True)
    assert (record.started(), record.next_wakeup, record.state.wake_at) == ([1], 170, 0)
    assert record.tick(170).fates() == [(100, 1, NotCleanedUp())]


def gone(**keys):
    return lose_owner(Record(NODE, retry_on="any", **TIDY | keys).tick(100).given(process=ELSEWHERE), 110)


def test_if_its_node_is_gone_the_run_fails_and_the_node_makes_up_for_it_when_it_is_back():
    record = gone(params={"MODE": {"default": "all"}})
    assert (attempts(record)[0].outcome, attempts(record)[0].detail) == ("cleanup", CleanupFailed(NodeGone("here")))
    assert "the work may not be done" in cause(attempts(record)[0].detail)
    assert (record.alerts, record.state.unfinished, record.next_wakeup) == ([(110, "opened")], None, 170)
    step = record.given(process=NODE).tick(150).said(Start)[-1].run
    assert (step.trigger, step.scheduled_at, step.key) == ("cleanup", 100, record.runs[0].id)
    assert (step.step.outcome, step.params, step.pinned_to) == ("interrupted", {"MODE": "all"}, "here")
    record.finish(151).tick(152)
    assert (record.states(), record.state.failures, record.state.left_cleanups) == (["failed", "succeeded"], 1, ())


@pytest.mark.parametrize("overlap", ["skip", "allow"])
def test_a_node_that_is_back_makes_up_for_it_before_a_retry(overlap):
    record = gone(overlap=overlap).given(process=NODE)
    before = len(record.started())
    assert record.on(150, RetryRequested, "ada").started()[before:] == ["cleanup"]
    assert record.finish(151).started()[before:] == ["cleanup", 1]


def test_a_failure_to_make_up_for_it_is_one_message():
    record = gone().given(process=NODE).tick(150).finish(151, 1)
    assert [each.about for each in record.said(LastFailureNotification)] == ["left_cleanup"]


def test_a_node_that_never_comes_back_is_forgotten_after_thirty_days():
    record = gone(schedule="@every 100s").reload(111, schedule="@manual")
    assert record.tick(30 * 86400).state.left_cleanups and not record.tick(31 * 86400).state.left_cleanups


def test_work_that_was_done_before_the_node_went_is_left_to_retry():
    record = Record(NODE, url="http://localhost/", **TIDY).tick(100).finish(101).given(process=ELSEWHERE)
    assert lose_owner(record, 110).state.unfinished == Unfinished("here", file=False, cleanup=True)
    assert record.state.left_cleanups == ()


def test_a_cleanup_that_was_cut_off_says_nothing_of_a_requests_fate():
    record = Record(url="http://localhost/", method="POST", **TIDY).tick(100)
    assert isinstance(lose_owner(record, 110).runs[0].step.attempt.detail, MaybeDone)


def test_the_sizes_of_the_last_success_go_with_the_next_start():
    record = Record().tick(100).finish(101, Attempt("success", files={"/dump": 100})).tick(200).finish(201, SHRUNK)
    record.on(210, RunRequested, "ada").finish(211, Attempt("success", files={"/dump": 70})).tick(300)
    assert [each.file_sizes for each in record.said(Start)] == [None] + [{"/dump": 100}] * 3


def test_a_trial_sets_the_size_if_there_is_none():
    record = Record().on(10, RunRequested, "ada").finish(11, Attempt("success", files={"/dump": 70})).tick(100)
    assert [each.file_sizes for each in record.said(Start)] == [None, {"/dump": 70}]


def test_accept_only_measures_and_makes_that_size_the_new_normal():
    record = Record(min_duration_seconds=5, **TIDY).tick(100).finish(110, replace(SHRUNK, cleanup=CLEAN))
    record.on(120, RetryRequested, "ada", accept=True).finish(120, Attempt("success", files={"/dump": 9}))
    assert (record.started(), record.states()) == ([1, "accept"], ["failed", "succeeded"])
    assert (record.state.file_sizes, record.runs[1].pinned_to) == ({"/dump": 9}, "here")


@pytest.mark.parametrize("keys", [{}, {"retry_on": "any"}], ids=["failed", "waiting"])
def test_accept_compares_the_file_with_the_size_that_the_person_was_told(keys):
    record = Record(**keys).stored(file_sizes={"/dump": 100}).tick(100).finish(110, SHRUNK)
    assert record.on(120, RetryRequested, "ada", accept=True).said(Start)[-1].file_sizes == {"/dump": 9}


def test_without_accept_a_wrong_file_is_made_again_on_any_node():
    record = ended(SHRUNK).on(120, RetryRequested, "ada")
    assert (record.started(), record.runs[1].pinned_to) == ([1, 1], None)


def test_accept_also_repeats_a_cleanup_that_had_failed():
    record = ended(SHRUNK, UNCLEAN).on(120, RetryRequested, "ada", accept=True).finish(121).finish(122)
    assert (record.started(), record.states()) == ([1, "accept", "cleanup"], ["failed", "succeeded"])


def test_accept_that_was_cut_off_is_not_retried_and_can_be_typed_again():
    record = lose_owner(ended(SHRUNK, retry_on="interrupted").on(120, RetryRequested, "ada", accept=True), 121)
    assert record.states() == ["failed"] * 2
    assert record.on(130, RetryRequested, "ada", accept=True).started() == [1, "accept", "accept"]


def test_accept_ends_the_wait_for_a_retry():
    record = ended(SHRUNK, retry_on="any").on(120, RetryRequested, "ada", accept=True)
    assert (record.started(), record.runs[0].attempt, record.runs[0].pinned_to) == ([1, "accept"], 2, "here")


@pytest.mark.parametrize(("result", "cleanup"), [(0, CLEAN), (1, CLEAN), (75, CLEAN), (0, UNCLEAN)])
def test_nothing_else_can_be_accepted(result, cleanup):
    assert ended(result, cleanup).send(120, RetryRequested, "ada", accept=True) == Inapplicable("nothing_to_accept")


@pytest.mark.parametrize(
    ("trial", "refusal"),
    [
        (1, Inapplicable("nothing_to_accept")),
        (Attempt("cancelled", detail=Cancelled()), Inapplicable("nothing_to_accept")),
        (Attempt("spawn", detail=CouldNotStart("no such file")), None),
        (SHRUNK, None),
        (0, None),
    ],
)
def test_the_file_that_a_broken_trial_has_left_cannot_be_accepted(trial, refusal):
    record = Record().tick(100).finish(110, SHRUNK).on(120, RunRequested, "ada").finish(121, trial)
    assert record.send(130, RetryRequested, "ada", accept=True) == refusal


@pytest.mark.parametrize(("trial", "refusal"), [(1, Inapplicable("nothing_to_accept")), (SHRUNK, None)])
def test_nor_can_it_while_a_retry_waits_beside_the_trial(trial, refusal):
    record = Record(overlap="allow", retry_on="any").tick(100).finish(110, SHRUNK)
    record.on(120, RunRequested, "ada").finish(121, trial)
    assert record.send(130, RetryRequested, "ada", accept=True) == refusal


def test_the_file_of_a_run_with_other_values_cannot_be_accepted():
    record = Record(params={"MODE": {"default": "due"}}).tick(100).finish(110, SHRUNK)
    record.on(120, RunRequested, "ada", params={"MODE": "all"}).finish(121)
    assert record.send(130, RetryRequested, "ada", accept=True) == Inapplicable("nothing_to_accept")


@pytest.mark.parametrize(
    ("keys", "trial", "mends_with"),
    [
        ({"expect_file": "/dump"}, Attempt("exit_code", 1), 1),
        ({"expect_file": "/dump"}, SHRUNK, 1),
        ({"expect_file": "/dump"}, Attempt("success", 0), "cleanup"),
        ({}, Attempt("exit_code", 1), "cleanup"),
    ],
)
def test_retry_does_more_than_clean_up_once_a_trial_has_spoilt_the_file(keys, trial, mends_with):
    record = ended(0, UNCLEAN, **keys).on(120, RunRequested, "ada").finish(121, replace(trial, cleanup=CLEAN))
    assert record.on(130, RetryRequested, "ada").started() == [1, 1, mends_with]


def test_a_run_of_warnings_is_one_message_until_a_clean_success():
    record, warning = Record(), Attempt("success", 24, warning=1)
    for slot, result in zip(range(100, 700, 100), (warning, warning, 1, warning, 0, warning), strict=True):
        record.tick(slot).finish(slot + 1, result)
    said = record.said(WarningNotification)
    assert [(each.slot, each.run_id) for each in said] == [(100, record.runs[0].id), (600, record.runs[5].id)]
    assert record.state.warning == 24


def test_a_warning_outlasts_a_failed_cleanup():
    record = ended(Attempt("success", 24, warning=1), UNCLEAN).on(120, RetryRequested, "ada").finish(121)
    assert record.state.warning == 24 and len(record.said(WarningNotification)) == 1
    assert totals.running_day(ended(Attempt("success", 24, warning=1)).state).warned == 1


def rerun(record, now, slot):
    record.on(now, RerunRequested, "ada", slots=(slot,), even_if_done=True)
    return record.given(next_rerun=NextRerun(record.state.series.id, slot, None, None, False)).tick(now)


@pytest.mark.parametrize("result", [Attempt("success", 0), SHRUNK])
@pytest.mark.parametrize(("path", "refusal"), [("/dump", Inapplicable("nothing_to_accept")), ("/${slot:%M}", None)])
def test_the_file_of_an_older_slot_cannot_be_accepted(result, path, refusal):
    record = rerun(Record(expect_file=path).tick(100).finish(110, SHRUNK), 120, 50).finish(121, replace(result))
    assert record.send(130, RetryRequested, "ada", accept=True) == refusal


def test_retry_does_more_than_clean_up_once_an_older_slot_has_replaced_the_file():
    record = rerun(ended(0, UNCLEAN, expect_file="/dump"), 120, 50).finish(121, Attempt("success", 0, cleanup=CLEAN))
    assert record.on(130, RetryRequested, "ada").started() == [1, 1, 1]


def test_a_refusal_to_accept_is_true_after_a_trial_that_failed_for_its_file():
    record = Record(expect_file="/dump").on(50, RunRequested, "ada").finish(51, replace(SHRUNK))
    words = reasons.refusal(record.send(60, RetryRequested, "ada", accept=True), "a", record.job.timezone)
    assert "did not fail" not in words and "`quzenixd start a`" in words


def test_once_the_action_has_begun_again_its_earlier_work_no_longer_counts():
    record = rerun(ended(0, UNCLEAN), 120, 100).finish(121, Attempt("exit_code", 75, cleanup=CLEAN))
    record.on(122, CancelRequested, "ada").on(130, RetryRequested, "ada")
    assert record.started() == [1, 1, 1] and record.runs[1].by == "ada"


def test_another_slots_failure_leaves_it_as_it_is():
    record = rerun(ended(0, UNCLEAN), 120, 50).finish(121, Attempt("exit_code", 1, cleanup=CLEAN))
    record.on(122, RunRequested, "ada").finish(123, Attempt("exit_code", 1, cleanup=CLEAN))
    assert record.state.unfinished == Unfinished("here", file=False, cleanup=True) and record.runs[2].by == "ada"


@pytest.mark.parametrize(("slot", "size", "age_from"), [(50, 100, 101), (100, 7, 121)])
def test_only_a_rerun_of_the_newest_slot_sets_the_size_and_the_age(slot, size, age_from):
    record = Record().tick(100).finish(101, Attempt("success", files={"/dump": 100}))
    rerun(record, 120, slot).finish(121, Attempt("success", files={"/dump": 7}))
    assert (record.state.file_sizes, record.state.age_from) == ({"/dump": size}, age_from)


def test_a_step_keeps_what_it_took_and_printed():
    record = Record(url="http://localhost/", **TIDY).tick(100).finish(101)
    assert attempts(record.finish(104, Attempt("success", 0, output=b"\xff")))[0].cleanup == Cleanup(None, "\ufffd", 4)


def test_each_node_keeps_one_cleanup_with_the_values_and_the_attempt_that_it_is_for():
    record = Record(NODE, params={"MODE": {"default": "all"}}, **TIDY).tick(100).given(process=ELSEWHERE)
    lose_owner(record, 110).tick(200).given(process=replace(NODE, node="third", machine="third"))
    left = lose_owner(record, 210).state.left_cleanups
    assert [(each.node, each.params, each.left_by) for each in left] == [
        (run.node, {"MODE": "all"}, (run.id, 1)) for run in record.runs
    ]
    assert record.given(process=NODE).tick(220).runs[-1].step.left_by == left[0].left_by


@pytest.mark.parametrize("keys", [TIDY, {}], ids=["its clean-up ends later", "its holder has timed it"])
def test_a_retry_does_not_wait_for_the_time_of_a_clock_that_was_ahead(keys):
    record = Record(NODE, retry_delay_seconds=30, retry_delay_from="end", jitter=0, **keys).tick(100)
    timed_ahead = Attempt("exit_code", 75, started_at=1_000_100, finished_at=1_000_105, duration=5)
    record.on(105, AttemptEnded, record.runs[0].token, timed_ahead, record.job)
    if keys:
        record.tick(105).finish(105)
    assert (record.runs[0].state, record.runs[0].due_at) == ("waiting", 135)


@pytest.mark.parametrize("problem", ["missing", "not_a_file", "unreadable", "not_written", "empty"])
@pytest.mark.parametrize("keys", [{}, {"retry_on": "any"}])
def test_only_a_file_that_is_small_can_be_accepted(problem, keys):
    record = ended(Attempt("file", 0, detail=BadFile("/dump", problem)), **keys)
    assert record.send(120, RetryRequested, "ada", accept=True) == Inapplicable("nothing_to_accept")

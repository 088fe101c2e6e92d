"""Runs with values. The job has the parameter MODE, which is `due` by default."""

import pytest

from quzenixd.core.model.decision import Ping, Start
from quzenixd.core.model.domain_events import LastFailureNotification
from quzenixd.core.model.events import (
    AttemptEnded,
    ParentEnded,
    PauseRequested,
    RetryRequested,
    RunRequested,
    StartRequested,
)
from quzenixd.core.model.reasons import HeldBack, Inapplicable, JobBusy, Paused, ValuesRefused
from quzenixd.core.model.runs import Attempt, ParentResult
from quzenixd.core.policy.chains import results_for_children
from tests.rules.record import Record

PARAMS = {"MODE": {"default": "due", "choices": ["due", "all"]}, "DAY": {"default": "today"}}
ALL = {"MODE": "all"}


def record_with(**keys):
    return Record(params=PARAMS, ping_url="http://localhost/", **keys)


def test_a_run_stores_all_its_values_and_who_asked():
    assert record_with().tick(100).runs[0].params == {"MODE": "due", "DAY": "today"}
    (run,) = record_with().on(10, StartRequested, "ada", params=ALL).runs
    assert (run.params, run.chosen, run.by) == ({"MODE": "all", "DAY": "today"}, ALL, "ada")


def test_the_condition_gets_them_too():
    assert record_with(only_if="ready").on(10, RunRequested, "ada", params=ALL).runs[0].params["MODE"] == "all"


@pytest.mark.parametrize(("values", "refusal"), [(ALL, None), (None, Inapplicable("other_values"))])
def test_a_key_stands_for_its_run_only_with_the_same_values(values, refusal):
    record = record_with().on(10, StartRequested, "ada", request_key="deploy", params=ALL).finish(11)
    assert record.send(20, StartRequested, "ada", request_key="deploy", params=values) == refusal
    assert len(record.runs) == 1


@pytest.mark.parametrize(
    ("first", "again", "is_the_same"),
    [("due", "due", True), ("all", "all", True), ("due", "all", False), (None, "all", False), (None, None, True)],
)
def test_a_key_goes_by_the_values_of_its_run_whatever_the_defaults_are_now(first, again, is_the_same):
    record = record_with().on(10, StartRequested, "ada", request_key="deploy", params=first and {"MODE": first})
    record.finish(11).reload(12, params={"MODE": {"default": "all"}})
    refusal = record.send(20, StartRequested, "ada", request_key="deploy", params=again and {"MODE": again})
    assert refusal == (None if is_the_same else Inapplicable("other_values"))


def test_a_value_that_was_set_outlasts_its_time_as_the_default():
    record = record_with().given(free_permits=0).on(10, StartRequested, "ada", params={"MODE": "due"})
    record.reload(11, params={"MODE": {"default": "all"}, "DAY": {"default": "never"}}).given(free_permits=1).tick(12)
    assert record.said(Start)[-1].run.params == {"MODE": "due", "DAY": "never"}


def test_setting_a_default_changes_nothing():
    record = record_with().on(10, StartRequested, "ada", params={"MODE": "due"}).finish(11)
    assert (record.runs[0].chosen, record.state.last_success_at) == (None, 11)


def test_a_retry_has_the_values_of_the_first_attempt_whatever_a_reload_does():
    record = record_with(retry_delay_seconds=5).on(10, StartRequested, "ada", params=ALL).finish(11, 75)
    record.reload(12, params=PARAMS | {"DAY": {"default": "never"}}).tick(16)
    assert record.said(Start)[-1].run.params == {"MODE": "all", "DAY": "today"} and record.started() == [1, 2]


def test_other_values_are_no_success_for_any_other_rule():
    record = record_with().stored(file_sizes={"/f": 100}).tick(100).finish(101, 1)
    before = record.state
    record.on(110, StartRequested, "ada", params=ALL).finish(111, Attempt("success", files={"/f": 1}))
    for field in ("failures", "incident", "undone", "failed_key", "done_slot", "age_from", "file_sizes", "recent"):
        assert getattr(record.state, field) == getattr(before, field), field
    assert not record.said(Ping) and record.said(Start)[-1].file_sizes is None


@pytest.mark.parametrize("schedule", ["@every 100s", "@manual"])
def test_their_failure_is_one_message_and_nothing_to_retry(schedule):
    record = record_with(schedule=schedule).on(10, StartRequested, "ada", params=ALL).finish(11, 1)
    assert [(each.about, each.chosen) for each in record.said(LastFailureNotification)] == [("chosen_values", ALL)]
    assert (record.alerts, record.state.failures, record.state.recent, record.state.undone) == ([], 0, "", None)
    assert record.send(12, RetryRequested, "ada") == Inapplicable("nothing_to_retry")


def test_a_trial_with_other_values_tells_nobody():
    record = record_with(schedule="@manual").on(10, RunRequested, "ada", params=ALL).finish(11, 1)
    assert not record.said(LastFailureNotification) and record.state.recent == ""


def test_they_go_down_the_chain():
    record = record_with().on(10, StartRequested, "ada", params=ALL)
    decision = record.decide(11, AttemptEnded, record.runs[0].token, Attempt("success"), record.job)
    assert [each.chosen for each in results_for_children(record.job, decision)] == [ALL]


def followed(record, **result):
    return record.on(101, ParentEnded, ParentResult("a", "parent", 1, 100, 100, **{"chosen": ALL} | result))


def test_only_a_child_that_declares_them_follows_and_only_a_success():
    record = followed(record_with(after="parent"), node="here", forced=2)
    (run,) = record.runs
    assert (run.state, run.params["MODE"], run.pinned_to, run.forced) == ("running", "all", "here", 2)
    assert record.finish(102).state.last_success_at is None and record.state.cursor == 1
    assert not followed(Record(after="parent")).runs
    assert not followed(record_with(after="parent"), reason=HeldBack("parent", "failed")).runs


def test_a_child_that_does_not_take_the_value_or_is_paused_says_so():
    record = followed(record_with(after="parent"), chosen={"MODE": "odd"})
    assert (record.fates(), record.state.debt) == ([(100, 1, ValuesRefused("MODE"))], None)
    record = followed(record_with(after="parent").on(50, PauseRequested, "ada", None))
    assert (record.fates(), record.state.failed_slot) == ([(100, 1, Paused("ada"))], None)


def test_a_node_that_does_not_list_the_child_leaves_the_choice_to_one_that_does():
    record = followed(Record(after="parent").given(listed=False))
    assert record.given(listed=True).tick(102).fates() == [(100, 1, ValuesRefused("MODE"))]


def test_retry_does_not_take_such_a_run_for_the_failure_that_it_is_to_mend():
    record = record_with().on(10, StartRequested, "ada", params=ALL).finish(11, 75)
    assert record.on(12, RetryRequested, "ada").finish(13).started() == [1, 2]
    record.tick(100).finish(101, 1).on(110, StartRequested, "ada", params=ALL).finish(111, 75)
    assert isinstance(record.send(112, RetryRequested, "ada"), JobBusy)


def test_retry_keeps_the_values_that_went_with_the_key_and_the_next_slot_does_not():
    record = record_with(max_retries=0).tick(100).finish(101, 1).reload(102, params={"MODE": {"default": "all"}})
    record.on(103, RetryRequested, "ada").finish(104, 1).on(105, RetryRequested, "ada").finish(106, 1).tick(200)
    assert [run.params["MODE"] for run in record.runs] == ["due", "due", "due", "all"]

"""Which later runs keep a step from using the file that its parent wrote for the slot at 100."""

import dataclasses
from datetime import UTC

import pytest
from msgspec.structs import replace

from quzenixd.core.model.decision import Writer
from quzenixd.core.model.job_state import JobState
from quzenixd.core.model.reasons import NeedUnmet
from quzenixd.core.model.runs import Run, Step
from quzenixd.core.policy import gate, replaced_files
from quzenixd.text import reasons
from quzenixd.web.pages import wording
from tests.rules.record import job_with, parent_tried

NEXT_DAY = 86_500
REPLACED, AT_WORK = NeedUnmet("a", "replaced", slot=100), NeedUnmet("a", "at_work")


def writer(trigger, outcome, slot=200, state=None, ended_at=0, **fields):
    state = state or ("succeeded" if outcome == "success" else "failed")
    return Writer(Run("id", "a", trigger, slot, slot, 0, state, attempt=1, **fields), outcome, ended_at)


BROKEN = writer("manual", "exit_code")


@pytest.mark.parametrize(
    ("path", "later", "expected"),
    [
        ("/f", [], None),
        ("/f", [BROKEN], REPLACED),
        ("/f", [writer("rerun", "file", slot=50)], REPLACED),
        ("/f", [writer("start", "success", chosen={"p": "y"})], REPLACED),
        ("/f", [writer("schedule", "cancelled", state="cancelled")], REPLACED),
        ("/f", [writer("schedule", "timeout")], replace(REPLACED, standing="told in its own way")),
        ("/f", [writer("manual", None, state="running")], AT_WORK),
        ("/f", [writer("rerun", "exit_code", state="waiting")], AT_WORK),
        ("/f", [writer("schedule", None, state="running")], AT_WORK),
        ("/f", [writer("rerun", "success", slot=50)], REPLACED),
        ("/f", [writer("schedule", "success")], REPLACED),
        ("/f", [writer("schedule", "success"), writer("manual", "success", slot=300)], REPLACED),
        ("/f", [writer("rerun", "success", slot=50), writer("manual", "success")], None),
        ("/f", [writer("rerun", "success", slot=50), writer("rerun", "success", slot=100)], None),
        ("/f", [writer("retry", "success", slot=50, step=Step("cleanup"))], None),
        ("/f", [writer("manual", "cleanup")], None),
        ("/f", [BROKEN, writer("manual", "success")], None),
        ("/f-*", [BROKEN], REPLACED),
        ("/f-*", [BROKEN, writer("schedule", "success", slot=300)], None),
        ("/f-*", [writer("rerun", "success", slot=50)], REPLACED),
        ("/f-${slot:%F}-*", [writer("schedule", "success", slot=NEXT_DAY)], None),
        ("/f-${slot:%F}", [BROKEN, writer("manual", "success", slot=NEXT_DAY)], REPLACED),
        ("/f-${slot:%F}", [writer("manual", "exit_code", slot=NEXT_DAY)], None),
        ("/f-${param:p}", [writer("start", "success", chosen={"p": "y"}, params={"p": "y"})], None),
    ],
)
def test_only_the_last_attempt_for_a_path_counts(path, later, expected):
    job = job_with(expect_file=path, params={"p": {"default": "x"}})
    writers = [BROKEN, writer("schedule", "success", slot=100), *later]
    assert replaced_files.in_the_way(job, 100, writers[::-1]) == expected


@pytest.mark.parametrize(
    ("path", "before", "after", "expected"),
    [
        ("/f", [], [], NeedUnmet("a", "restored", slot=100)),
        ("/f", [writer("manual", "success")], [], NeedUnmet("a", "restored", slot=100)),
        ("/f", [], [writer("manual", "success")], None),
        ("/f", [], [writer("rerun", "success", slot=100)], None),
        ("/f-${slot:%F}", [], [], NeedUnmet("a", "restored", slot=100)),
        ("/f-${slot:%F}", [writer("schedule", "success", slot=NEXT_DAY)], [], None),
    ],
)
def test_an_attempt_that_a_restore_has_forgotten_may_have_replaced_the_newest_file(path, before, after, expected):
    old = [each._replace(is_restored=True) for each in (writer("schedule", "success", slot=100), *before)]
    assert replaced_files.in_the_way(job_with(expect_file=path), 100, [*old, *after][::-1]) == expected


@pytest.mark.parametrize(("ended_at", "expected"), [(120, None), (140, REPLACED)])
@pytest.mark.parametrize("step", [1, -1])
def test_side_by_side_the_attempt_that_ended_last_has_left_the_file(ended_at, expected, step):
    writers = [writer("schedule", "success", slot=100, ended_at=130), writer("retry", "success", 50, ended_at=ended_at)]
    job = job_with(expect_file="/f-${slot:%F}", overlap="allow")
    assert replaced_files.in_the_way(job, 100, writers[::step]) == expected


@pytest.mark.parametrize(
    ("unmet", "cure"),
    [
        (REPLACED, "use `quzenixd rerun a --at 1970-01-01T00:01:40+00:00` first"),
        (AT_WORK, "wait for it"),
        (NeedUnmet("a", "failed"), "use `quzenixd retry a` first"),
        (NeedUnmet("a", "no_slot"), "use `quzenixd start a` first"),
    ],
)
def test_a_refusal_names_the_cure_and_no_key_that_the_step_may_lack(unmet, cure):
    words = reasons.refusal(unmet, "copy", UTC)
    assert words.startswith("copy depends on a, which ") and words.endswith(f": {cure}, or add --force")
    assert wording.as_text(words) == words.partition(": ")[0]


def test_a_success_with_the_defaults_replaces_the_file_of_a_run_with_other_values():
    job = job_with(expect_file="/f", params={"p": {"default": "x"}})
    writers = [writer("manual", "success"), writer("start", "success", slot=100, chosen={"p": "y"})]
    assert replaced_files.in_the_way(job, 100, writers) == REPLACED


@pytest.mark.parametrize(
    ("trigger", "forced", "is_held"),
    [("after", 0, True), ("retry", 1, False), ("after", 2, True), ("manual", 0, False)],
)
def test_a_replaced_file_holds_a_step_unless_it_is_forced_or_for_no_slot(trigger, forced, is_held):
    earlier = parent_tried("succeeded")
    earlier = replace(earlier, jobs=[replace(earlier.jobs[0], replaced={100: REPLACED})])
    run = Run("id", "a", trigger, 100, 100, 0, forced=forced)
    hold = gate.hold_on(run, job_with(after="parent"), JobState("a"), earlier, 110)
    assert (hold and hold.reason) == (REPLACED if is_held else None)


@pytest.mark.parametrize(("forced", "is_held"), [(0, True), (1, False)])
def test_a_trial_of_a_step_needs_the_file_of_the_last_success(forced, is_held):
    earlier = parent_tried("succeeded")
    earlier = replace(earlier, jobs=[replace(earlier.jobs[0], replaced={100: REPLACED}, done_slot=100)])
    run = Run("id", "a", "manual", 110, 110, 0, forced=forced)
    hold = gate.hold_on(run, job_with(after="parent"), JobState("a"), earlier, 110, by_hand=True)
    assert (hold and hold.reason) == (REPLACED if is_held else None)


def test_a_step_that_did_not_run_for_a_replaced_file_names_the_cure():
    words = reasons.reason(REPLACED, UTC)
    assert words.startswith("it depends on a, ") and "`quzenixd rerun a --at 1970-01-01T00:01:40+00:00`" in words


@pytest.mark.parametrize(
    ("ended_at", "state", "expected"), [(90, "failed", None), (120, "failed", REPLACED), (90, "running", AT_WORK)]
)
def test_a_rerun_that_gave_way_to_the_slot_may_have_written_after_it(ended_at, state, expected):
    own = writer("schedule", "success", slot=100, ended_at=110)
    rerun = writer("rerun", "exit_code", slot=50, state=state, ended_at=ended_at, rerun=1)
    assert replaced_files.in_the_way(job_with(expect_file="/f"), 100, [own, rerun]) == expected


@pytest.mark.parametrize(("nodes", "is_away"), [((), False), (("x",), False), (("x", "y"), False), (("y",), True)])
def test_a_file_stays_on_the_node_that_its_job_has_left(nodes, is_away):
    job = dataclasses.replace(job_with(expect_file="/f"), nodes=nodes)
    unmet = replaced_files.in_the_way(job, 100, [writer("schedule", "success", slot=100, node="x")])
    assert unmet == (NeedUnmet("a", "elsewhere", slot=100) if is_away else None)


@pytest.mark.parametrize(("nodes", "is_held"), [((), False), (("y",), True)])
def test_that_holds_only_a_step_that_cannot_follow_its_parent_there(nodes, is_held):
    earlier, away = parent_tried("succeeded"), NeedUnmet("a", "elsewhere", slot=100)
    earlier = replace(earlier, jobs=[replace(earlier.jobs[0], replaced={100: away})])
    job = dataclasses.replace(job_with(after="parent"), nodes=nodes)
    hold = gate.hold_on(Run("id", "a", "after", 100, 100, 0), job, JobState("a"), earlier, 110)
    assert (hold and hold.reason) == (away if is_held else None)

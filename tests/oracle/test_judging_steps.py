"""The oracle objects to a diary that breaks a promise about conditions, needs, clean-ups, results or values."""

from contextlib import closing
from copy import deepcopy
from dataclasses import replace
from functools import cache

import pytest

from tests.oracle import idling, scenes, verdict
from tests.oracle.diary import Message
from tests.oracle.world import World

CASES = []


@pytest.fixture(scope="module")
def honest_diary(tmp_path_factory):
    @cache
    def play(scene):
        with pytest.MonkeyPatch.context() as patch, closing(World(tmp_path_factory.mktemp("w"), 0, ("a",))) as world:
            idling.stretch(patch)
            scene(world)
            return world.finish()

    return play


def breaks(scene, *kinds):
    """Registers a way to tamper with the scene's diary, and the breaches that it must give."""

    def register(tamper):
        CASES.extend(pytest.param(scene, tamper, kind, id=f"{tamper.__name__}: {kind}") for kind in kinds)
        return tamper

    return register


def of(job, entries):
    return [each for each in entries if each.job == job]


def refusals(diary):
    return [each for each in diary.questions if each.answer == "no"]


def drop(diary, event):
    assert any(each.event == event for each in diary.messages)
    diary.messages = [each for each in diary.messages if each.event != event]


def tell(diary, event, job, at):
    diary.messages.append(Message(at, at, "mail", "made up", event, job, None, at, "", ""))


def start(diary, like, slot, began, **changes):
    diary.processes.append(replace(like, run="more", key="more", slot=slot, began=began, ended=began + 1, **changes))
    diary.processes.sort(key=lambda each: each.began)


@breaks(scenes.waiting, "an attempt started without its condition's yes")
def a_start_after_a_no(diary):
    diary.questions[0].answer = "no"


@breaks(scenes.waiting, "an attempt started on an old yes")
def a_late_start(diary):
    diary.questions[0].ended -= 60


@breaks(scenes.waiting, "slot ran a step whose earlier job never ran that slot")
def a_child_of_a_skipped_slot(diary):
    start(diary, of("prune", diary.processes)[0], refusals(diary)[0].slot, refusals(diary)[0].heard)


@breaks(scenes.waiting, "a ping of success with no success")
def a_ping_for_a_skipped_slot(diary):
    diary.pings.append((refusals(diary)[0].heard, diary.pings[0][1], True))


@breaks(scenes.waiting, "a condition was not asked again")
def a_short_wait(diary):
    first = refusals(diary)[0]
    diary.questions = [each for each in diary.questions if each.run != first.run or each.began < first.began + 300]


@breaks(scenes.waiting, "a wait went on past the next slot")
def a_wait_beside_the_next_slot(diary):
    first = refusals(diary)[0]
    diary.questions.append(replace(first, began=first.began + 1260, ended=first.ended + 1260))


@breaks(scenes.waiting, "a slot did not run when it could")
def a_lock_that_is_held_in_a_wait(diary):
    diary.processes.remove(of("other", diary.processes)[1])


@breaks(scenes.waiting, "overdue with no cause")
def a_wait_that_is_overdue(diary):
    tell(diary, "overdue", "copy", refusals(diary)[0].heard + 600)


@breaks(scenes.asked_late, "an owed slot")
def silence_before_the_first_question(diary):
    drop(diary, "overdue")


@breaks(scenes.asked_late, "overdue with no cause")
def a_word_after_the_last_question(diary):
    next(each for each in diary.messages if each.event == "overdue").raised = refusals(diary)[0].heard + 300


@breaks(scenes.never_ready, "a wait went on past wait_seconds")
def a_long_wait(diary):
    last = diary.questions[-1]
    diary.questions.append(replace(last, began=last.began + 60, ended=last.ended + 60))


@breaks(scenes.never_ready, "too long without a success")
@breaks(scenes.ageing, "too long without a success")
@breaks(scenes.no_more_calls, "too long without a success")
def silence_about_the_age(diary):
    drop(diary, "overdue")


@breaks(scenes.never_ready, "overdue with no cause")
@breaks(scenes.ageing, "overdue with no cause")
def an_early_word_about_the_age(diary):
    next(each for each in diary.messages if each.event == "overdue").raised -= 600


@breaks(scenes.needing, "an attempt started before a job that it needs had succeeded")
def a_start_behind_a_failure(diary):
    failure = of("dump", diary.processes)[1]
    start(diary, of("copy", diary.processes)[0], failure.slot, failure.ended + 1)


@breaks(scenes.needing, "an attempt started before a job that it needs had succeeded")
def a_start_ahead_of_the_needed_job(diary):
    early = of("copy", diary.processes)[1]
    early.began = early.slot


@breaks(scenes.needing, "an unmet need that nobody has heard of")
def silence_about_a_need(diary):
    drop(diary, "overdue")


@breaks(scenes.mending_a_need, "the alert of a needed job left out a job that it held back")
def an_alert_about_the_needed_job_alone(diary):
    for message in diary.messages:
        message.text = message.text.replace("copy", "")


@breaks(scenes.never_met, "one calm message after another")
def a_message_for_each_lost_slot(diary):
    for process in diary.processes:
        tell(diary, "missed", None, process.slot + 420)
        diary.messages[-1].text = "copy: it needs dump"


@breaks(scenes.needing, "overdue with no cause")
def a_word_about_an_excused_need(diary):
    tell(diary, "overdue", "copy", diary.commands[0].at + 1000)


@breaks(scenes.cleaning, "an attempt was left without its clean-up")
def no_cleanup(diary):
    diary.processes[0].cleanups.clear()


@breaks(scenes.cleaning, "a clean-up ran twice")
def two_cleanups(diary):
    cleanups = diary.processes[0].cleanups
    cleanups.append(replace(cleanups[0], began=cleanups[0].ended))


@breaks(scenes.cleaning, "a clean-up ran away from its attempt's node")
def a_cleanup_elsewhere(diary):
    diary.processes[0].cleanups[0].node = "b"


@breaks(scenes.cleaning, "slot ran a step whose earlier job was still at work")
def a_child_before_the_cleanup(diary):
    diary.processes[1].began = diary.processes[0].cleanups[0].began + 1


@breaks(scenes.cleaning, "retry repeated the work for a failed clean-up")
def work_for_a_cleanup(diary):
    next(each for each in diary.processes if each.does == "cleanup").does = "work"


@breaks(scenes.cleaning, "retry finished an attempt away from its node")
def a_repair_elsewhere(diary):
    next(each for each in diary.processes if each.does == "cleanup").node = "b"


@breaks(scenes.cleaning, "a failure")
def silence_about_a_cleanup(diary):
    diary.messages = diary.messages[2:]


@breaks(scenes.cleaning, "a clean-up hid the first failure", "an alert left out a failed clean-up")
def an_alert_without_its_causes(diary):
    last = [each for each in diary.messages if each.event == "failed"][-1]
    last.title = last.text = "dump failed"


@breaks(scenes.cleaning_late, "a slot did not run when it could")
def a_slot_skipped_for_a_cleanup(diary):
    del diary.processes[2]


@breaks(scenes.cleaning_late, "an output")
def output_lost_with_the_cleanup(diary):
    diary.messages.remove(next(each for each in diary.messages if each.event == "output"))


@breaks(scenes.accepting_after_a_trial, "the file of a broken attempt was accepted")
def accepting_what_a_trial_has_left(diary):
    trial = diary.processes[2]
    start(diary, diary.processes[0], diary.processes[1].slot, trial.ended + 60, does="accept")


@breaks(scenes.warning, "a warning")
def silence_about_a_warning(diary):
    drop(diary, "warning")


@breaks(scenes.warning, "a run of warnings was told twice")
def a_second_warning(diary):
    tell(diary, "warning", "dump", diary.processes[1].ended)


@breaks(scenes.warning, "warning with no cause")
def a_warning_that_was_none(diary):
    diary.processes[0].warning = False


@breaks(scenes.warning, "a file was not compared with that of the last success")
def an_accepted_file_that_is_not_the_new_normal(diary):
    diary.processes[-1].normal_size = 920


@breaks(scenes.setting_values, "an attempt had the wrong values")
def a_child_with_the_default(diary):
    of("copy", diary.processes)[0].values = {"MODE": "due"}


@breaks(scenes.setting_values, "values reached a job that does not take them")
def a_child_that_declares_nothing(diary):
    of("copy", diary.processes)[0].job = "prune"


@breaks(scenes.setting_values, "a step never followed a run with values that it takes")
def no_child(diary):
    diary.processes = of("dump", diary.processes)


@breaks(scenes.setting_values, "a run with other values was taken for a slot")
def a_second_run_with_the_defaults(diary):
    first = diary.processes[0]
    start(diary, first, first.slot, first.ended + 100, values={"MODE": "due"})


@breaks(scenes.setting_values, "a ping of success with no success")
def a_ping_for_other_values(diary):
    diary.pings.append((diary.processes[0].ended, "http://localhost/dump/success", True))


@breaks(scenes.setting_values, "a failure of a run with other values")
def silence_about_other_values(diary):
    drop(diary, "failed")


@breaks(scenes.setting_values, "a failure of a run with other values was told twice")
def two_words_about_other_values(diary):
    tell(diary, "failed", "dump", diary.processes[-1].ended + 1)


@breaks(scenes.sleeping, "overdue with no cause")
def sleep_taken_for_run_time(diary):
    tell(diary, "overdue", "dump", diary.processes[0].ended - 20)


@breaks(scenes.changing_zone, "a moved slot ran twice")
def run_again_in_the_new_zone(diary):
    (first,) = diary.processes
    start(diary, first, first.slot + 3600, first.began + 3600)


@breaks(scenes.changing_zone, "an owed slot")
def no_word_of_a_slot_that_a_zone_has_taken(diary):
    drop(diary, "overdue")


@pytest.mark.parametrize("scene", dict.fromkeys(case.values[0] for case in CASES))
def test_an_honest_diary_passes(honest_diary, scene):
    assert not verdict.breaches(honest_diary(scene))


@pytest.mark.parametrize(("scene", "tamper", "kind"), CASES)
def test_a_diary_that_breaks_a_promise_fails(honest_diary, scene, tamper, kind):
    diary = deepcopy(honest_diary(scene))
    tamper(diary)
    assert any(each.kind.startswith(kind) for each in verdict.breaches(diary))


def test_a_process_that_spins_fails_its_history(tmp_path):
    def spin():
        world.loop.call_later(0.001, spin)

    with closing(World(tmp_path, 0, ("a",))) as world:
        scenes.sleeping(world)
        spin()
        with pytest.raises(AssertionError, match="a busy loop"):
            world.run(120)

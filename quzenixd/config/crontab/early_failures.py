"""Brings a failure that leaves out the steps after && to the end of its line, past a `;` that would drop it."""

from collections.abc import Callable, Iterator

from quzenixd.config.crontab import programs
from quzenixd.config.crontab.guards import asks_for_a_disk, asks_for_a_place
from quzenixd.config.crontab.shell import Insertion, always_true
from quzenixd.shell.programs import answers, flock_parts, searches
from quzenixd.shell.syntax import AndOrList, Body, Pipeline, commands_in

# The same steps run as before, and a failure of the last one still counts.
_NOTE_IT = " || { failed=$?; false; }; }"
_EXIT = "; exit ${failed:-$?}"


def before_work(body: Body) -> list[Insertion]:
    """Covers a missing disk and a failed program. The rules for one line already see to a failed stage."""

    def counts(pipeline: Pipeline) -> bool:
        if programs.is_guard(pipeline):
            return not pipeline.negated and asks_for_a_disk(pipeline)
        return len(pipeline.commands) == 1 and _only_fails_in_trouble(pipeline)

    return _kept_for_the_end(body, counts)


def drops_a_result(body: Body) -> bool:
    ends = (and_or.pipelines[-1] for and_or in body[:-1] if not and_or.after_last_or and and_or.ampersand is None)
    return any(_only_fails_in_trouble(each) and not programs.prepares(each) for each in ends)


def failed_stages(body: Body) -> list[Insertion]:
    """Under cron the steps after && went on. So they still do if a stage has only found nothing."""
    insertions = _kept_for_the_end(body, _has_stages_that_work)
    for pipeline in filter(_has_stages_that_work, _before_dropped_work(body)):
        idle = {*programs.idle_stages(pipeline), *filter(searches, pipeline.commands[:-1])}
        insertions += [each for stage in idle if not flock_parts(stage) for each in always_true(stage)]
    return insertions


def hides_a_missing_place(body: Body) -> bool:
    """Returns whether such a guard remains, as `[ -d tmp ] && rm -r tmp; …` does, which may be false in good health."""
    inner = [each for command in commands_in(body) for each in command.bodies]
    left = [each for each in _before_dropped_work(body) if not asks_for_a_disk(each)]
    left += [each for part in inner for each in _before_dropped_work(part)]
    grouped = (part[-1] for command in commands_in(body[:-1]) for part in command.bodies)
    left += [each for and_or in grouped for each in and_or.pipelines[and_or.after_last_or : -1]]
    return any(_is_a_guard_that_holds(each) and asks_for_a_place(each) for each in left)


def _kept_for_the_end(body: Body, counts: Callable[[Pipeline], bool]) -> list[Insertion]:
    marks = [((each.start, "{ "), (each.end, _NOTE_IT)) for each in _before_dropped_work(body) if counts(each)]
    if not marks or body[-1].ampersand is not None:
        return []
    return [*(insertion for pair in marks for insertion in pair), (body[-1].end, _EXIT)]


def _before_dropped_work(body: Body) -> Iterator[Pipeline]:
    """Yields the pipelines whose failure leaves out the steps after &&, and is then dropped by a `;`."""
    for and_or in body[:-1]:
        if and_or.ampersand is None:
            yield from and_or.pipelines[and_or.after_last_or : -1]


def _is_a_guard_that_holds(pipeline: Pipeline) -> bool:
    return programs.is_guard(pipeline) and not pipeline.negated


def _has_stages_that_work(pipeline: Pipeline) -> bool:
    return len(pipeline.commands) > 1 and not (pipeline.negated or answers(pipeline) or programs.is_guard(pipeline))


def _only_fails_in_trouble(pipeline: Pipeline) -> bool:
    commands = list(commands_in([AndOrList([pipeline], [], None)]))
    asks = pipeline.negated or answers(pipeline) or programs.may_fail_in_good_health(pipeline)
    return not (asks or any(each.bodies or flock_parts(each) for each in commands))

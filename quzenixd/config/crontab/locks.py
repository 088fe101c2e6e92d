"""Brings the news of a busy `flock -n` to the end of its line, past the pipes and the steps that would drop it."""

import re
from collections.abc import Iterable, Iterator
from itertools import zip_longest

from quzenixd.config.crontab.programs import gives_up_on_a_busy_lock, is_guard, prepares
from quzenixd.config.crontab.shell import Insertion, inserted
from quzenixd.shell.programs import flock_parts
from quzenixd.shell.syntax import AndOrList, Body, ShellCommand, chains_in, commands_in

BUSY_CODE = 199  # which hardly any program uses
# The later steps run as they did, and a failure of the last one still counts.
_KEEP_FOR_THE_END = f"; [ $? != {BUSY_CODE} ] || trap '[ $? != 0 ] || exit {BUSY_CODE}' EXIT"
_READS_THE_STATUS = re.compile(r"\$\{?(?:\?|PIPESTATUS)|\bexit\b(?!\s+[0-9])")


def before_a_pipe(body: Body) -> set[Insertion]:
    """Gives a busy lock before a pipe the code that one in the last stage gets, and the pipeline passes it on."""
    stages = (each for and_or in chains_in(body) for pipeline in and_or.pipelines for each in pipeline.commands[:-1])
    return _busy_codes(stages)


def with_early_locks_marked(line: str, body: Body) -> str:
    return inserted(line, before_a_pipe(body) | _before_a_later_step(line, body))


def is_dropped_by_a_later_step(line: str, body: Body) -> bool:
    """Returns whether a lock remains whose status a `;` drops, and which the line does not deal with after `||`."""
    bodies = [body, *(inner for command in commands_in(body) for inner in command.bodies)]
    early = [and_or for each in bodies for and_or in each[:-1] if not and_or.after_last_or and and_or.ampersand is None]
    return not _busy_codes(commands_in(early)) <= _before_a_later_step(line, body)


def guards_all_work(body: Body) -> bool:
    *earlier, last = body
    if last.after_last_or or not all(prepares(each) for and_or in earlier for each in and_or.pipelines):
        return False
    work = next((each for each in last.pipelines if not (prepares(each) or is_guard(each))), None)
    return work is not None and not work.negated and gives_up_on_a_busy_lock(work.commands[0])


def _before_a_later_step(line: str, body: Body) -> set[Insertion]:
    if any(each.program == "trap" or (each.program == "exec" and each.words[1:]) for each in commands_in(body)):
        return set()  # the trap would replace the line's own, or never run
    return set(_kept_for_the_end(line, body))


def _kept_for_the_end(line: str, body: Body) -> Iterator[Insertion]:
    """Leaves out each place where a new status would change which programs run."""
    for and_or, following in zip_longest(body, body[1:]):
        if and_or.ampersand is not None or and_or.pipelines[-1].negated:
            continue
        if following and _READS_THE_STATUS.search(line, following.start, following.end):
            continue
        inner = [each for command in and_or.pipelines[-1].commands for each in command.bodies]
        within = [insertion for each in inner for insertion in _kept_for_the_end(line, each)]
        yield from within
        if following and (codes := _busy_codes(_deciding(and_or)) or set(within)):
            yield from codes
            yield and_or.end, _KEEP_FOR_THE_END


def _deciding(and_or: AndOrList) -> Iterator[ShellCommand]:
    """Yields the commands whose failure becomes the list's status."""
    for pipeline in and_or.pipelines[and_or.after_last_or :]:
        for command in () if pipeline.negated else pipeline.commands:
            yield command
            for body in command.bodies:
                yield from _deciding(body[-1])


def _busy_codes(commands: Iterable[ShellCommand]) -> set[Insertion]:
    flocks = (parts for each in commands if gives_up_on_a_busy_lock(each) and (parts := flock_parts(each)))
    return {(word.end, f" -E {BUSY_CODE}") for word, _, _ in flocks}

"""Finds the work in a loop on one line, where sh would keep only the status of the last pass."""

from quzenixd.shell import programs
from quzenixd.shell.syntax import Pipeline, ShellCommand, commands_in


def work_of_a_pass(loop: ShellCommand) -> Pipeline | None:
    """Returns the pipeline from which on a failure of the pass's last step is a failure of work."""
    last = loop.bodies[0][-1]
    if last.ampersand is not None or _may_say_no(last.pipelines[-1]):
        return None
    after_guards = (index + 1 for index, each in enumerate(last.pipelines) if _may_say_no(each))
    return last.pipelines[max([last.after_last_or, *after_guards])]


def goes_through_a_list(loop: ShellCommand) -> bool:
    """Other loops mostly try one thing until it works."""
    if loop.keyword == "while":
        return any(each.program == "read" for each in commands_in(loop.conditions[0]))
    return loop.keyword == "for"


def _may_say_no(pipeline: Pipeline) -> bool:
    command = pipeline.commands[-1]
    if programs.answers(pipeline) or programs.leaves(pipeline) or programs.codes_for_no(command):
        return True
    endings = (body[-1] for body in command.bodies if body)
    return any(_may_say_no(each) for ending in endings for each in ending.pipelines[ending.after_last_or :])

"""The verbs that start a run: inside the daemon if there is one, else in place."""

import os

import click

from quzenixd.cli import many, printing
from quzenixd.cli.following import Watcher, follow_chain, say, verdict
from quzenixd.cli.location import Location, jobs_argument, with_location
from quzenixd.cli.remote import Remote
from quzenixd.cli.session import Session, to_act
from quzenixd.errors import Refused
from quzenixd.service.answers import Progress, Started
from quzenixd.service.results import Results
from quzenixd.text.formats import command, listed

_MOST_JOBS_NAMED = 10


def _as_parameters(_: click.Context, __: click.Parameter, assignments: tuple[str, ...]) -> dict[str, str]:
    given = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not (name and equals):
            raise click.BadParameter("write NAME=VALUE")
        if f"set.{name}" in given:
            raise click.BadParameter(f"{name!r} is set twice")
        given[f"set.{name}"] = value
    return given


_set_option = click.option(
    "--set",
    "values",
    multiple=True,
    callback=_as_parameters,
    metavar="NAME=VALUE",
    help="Set one of its params.",
)
_force_option = click.option("--force", is_flag=True, help="Whatever the earlier jobs of its chain have done.")
_follow_option = click.option(
    "-f", "--follow", "following", is_flag=True, help="Wait for its retries and its chain, and exit 1 if any fails."
)


@click.command()
@jobs_argument(required=True)
@_set_option
@_force_option
@with_location
def run(location: Location, jobs: tuple[str, ...], values: dict[str, str], force: bool) -> None:
    """Try a job out: run it once, and show its output.

    It takes the job's lock and makes one attempt: no retries, alerts or pings, and the failure counter stays as it
    is. It exits 75 if the job is busy, or its condition says not now. Several jobs take turns. Ctrl-C cancels it;
    closing the terminal does not.

    \b
    Examples:
      quzenixd run backup
      quzenixd run invoices --set MODE=all
    """
    given, codes = values | many.flags(force=force), []
    with to_act(location, *jobs, running=True, recovering=True) as session:
        names = [job] if (job := many.one_name(jobs)) else _tried_on(session, jobs, given)
        watcher = None
        for name in names:
            try:
                started = session.act("run", name, given, Started)
            except Refused as refusal:
                codes.append(many.complain(refusal))
                continue
            watcher = watcher or Watcher(session)
            codes.append(_watch(session, watcher, name, started))
            if left_out := started.children_left_out:
                say(f"`run` only tries a job out, so it did not start {listed(left_out, _MOST_JOBS_NAMED)}.")
            if watcher.is_interrupted and name != names[-1]:
                codes.append(1)
                break
    many.exit_for(codes)


@click.command()
@jobs_argument(required=True)
@_set_option
@_follow_option
@_force_option
@with_location
def start(location: Location, jobs: tuple[str, ...], values: dict[str, str], following: bool, force: bool) -> None:
    """Do a job's work now, with the jobs that follow it.

    The run counts like a scheduled one: it is retried, and a failure is told. Ctrl-C stops only the watching.

    \b
    Examples:
      quzenixd start backup -f
      quzenixd start 'invoice-*' --set MODE=all
    """
    _start(location, "start", jobs, values | many.flags(force=force), following=following)


@click.command()
@jobs_argument()
@click.option("--failing", is_flag=True, help="Each job that is failing, of those named or of all.")
@click.option("--accept", is_flag=True, help="Take the expected file that is there as the new normal.")
@_follow_option
@_force_option
@with_location
def retry(location: Location, jobs: tuple[str, ...], failing: bool, accept: bool, following: bool, force: bool) -> None:
    """After a fix: run the slot that was not done.

    It ends a retry's wait, or runs the newest slot that failed or was missed, cancelled or held back. With nothing
    to mend it starts nothing, and exits 1. Ctrl-C stops only the watching.

    \b
    Examples:
      quzenixd retry backup -f
      quzenixd retry --failing
    """
    many.require(jobs, failing=failing)
    _start(location, "retry", jobs, many.flags(failing=failing, accept=accept, force=force), following=following)


def _tried_on(session: Session, jobs: tuple[str, ...], given: dict[str, str]) -> list[str]:
    """Returns the jobs' names, once it is sure that each of them takes the values."""
    results = many.ask_each(session.act, "run", jobs, given | {"check_only": "true"}, Started)
    return [each.job for each in results.results]


def _start(location: Location, verb: str, jobs: tuple[str, ...], given: dict[str, str], *, following: bool) -> None:
    with to_act(location, *(jobs or ["*"]), running=True, recovering=True) as session:
        results = many.ask_each(session.act, verb, jobs, given, Started)
        begun = {each.job: each.answer for each in results.results if each.answer and each.answer.run_id}
        is_here = not isinstance(session, Remote)
        codes = _report(results, begun, is_watched=following or is_here)
        if left_out := [name for each in begun.values() for name in each.children_left_out]:
            say(f"With other values than the defaults, these do not follow: {listed(left_out, _MOST_JOBS_NAMED)}.")
        if is_here:
            watcher = Watcher(session)
            for job, started in begun.items():
                codes.append(_watch(session, watcher, job, started))
                codes.append(_leave_rest_to_a_daemon(session, job, started, following=following and not codes[-1]))
        elif following:
            codes += _follow(session, begun)
    many.exit_for(codes)


def _report(results: Results[Started], begun: dict[str, Started], *, is_watched: bool) -> list[int]:
    if results.message or not begun:
        return many.report(results)
    if not is_watched:
        (only,) = results.results
        printing.paragraph(f"{only.message}. `{command('output', only.job, ' -f')}` shows how it goes.")
    return []


def _follow(session: Session, begun: dict[str, Started]) -> list[int]:
    """The runs go on side by side, and are shown one after another."""
    failed = [job for job, each in begun.items() if not follow_chain(session, job, each.run_id or "", each.attempt)]
    if len(begun) > 1:
        others = f" Not these: {listed(failed, _MOST_JOBS_NAMED)}." if failed else ""
        say(f"{len(begun) - len(failed):,} of {len(begun):,} succeeded.{others}")
    return [1] if failed else []


def _watch(session: Session, watcher: Watcher, job: str, started: Started) -> int:
    """Shows one attempt, and returns the exit code for it."""
    if not isinstance(session, Remote):
        say(f"No daemon is running, so {job} runs here.")
    assert started.run_id
    end = watcher.watch(job, started.run_id, started.attempt)
    say(verdict(job, end))
    if end.outcome == "success":
        return 0
    return os.EX_TEMPFAIL if end.state == "skipped" else 1


def _leave_rest_to_a_daemon(session: Session, job: str, started: Started, *, following: bool) -> int:
    own, *later = session.read("progress", job, {"run": started.run_id or ""}, Progress).steps
    if own.state == "waiting":
        say(f"The next attempt of {job} waits for a daemon.")
    elif own.state == "succeeded" and later:
        say(f"The jobs after {job} wait for a daemon: {listed([step.job for step in later], _MOST_JOBS_NAMED)}.")
    return os.EX_TEMPFAIL if following and (later or own.state != "succeeded") else 0

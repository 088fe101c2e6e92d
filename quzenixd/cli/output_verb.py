"""`output`, which works whenever the other verbs that only look do."""

import time

import click

from quzenixd.cli import many, printing, session
from quzenixd.cli.following import print_output
from quzenixd.cli.location import Location, jobs_argument, json_option, with_location
from quzenixd.errors import Refused
from quzenixd.service.answers import RunRecord
from quzenixd.text.formats import plural
from quzenixd.text.safety import printable


@click.command()
@jobs_argument(required=True)
@click.option("--run", "run_id", metavar="ID", default="", help="A run's id, or its start; by default the latest.")
@click.option("--attempt", "number", type=click.IntRange(min=1), metavar="N", help="By default the run's latest.")
@click.option("--tail", type=click.IntRange(0, 10**9), metavar="LINES", help="Only the last lines.")
@click.option("--raw", is_flag=True, help="The bytes as they were printed, escape sequences included.")
@click.option("-f", "--follow", "following", is_flag=True, help="Go on until the running attempt ends.")
@json_option
@with_location
def output(
    location: Location,
    jobs: tuple[str, ...],
    run_id: str,
    number: int | None,
    tail: int | None,
    raw: bool,
    following: bool,
    as_json: bool,
) -> None:
    """Print all that is kept of an attempt's output.

    \b
    Examples:
      quzenixd output backup
      quzenixd output backup --tail 20 -f
      quzenixd output report --run 3f2a --attempt 1 --raw
    """
    codes, in_a_line = [], False
    with session.to_read(location) as reader:
        found = many.ask_each(reader.read, "output", jobs, {"run": run_id}, RunRecord)
        for result in found.results:
            if (run := result.answer) is None:
                continue
            if number and number > len(run.attempts):
                made = plural(len(run.attempts), "attempt")
                codes.append(many.complain(Refused(f"that run of {run.job} has made {made}")))
            elif as_json:
                result.answer = _at_its_end(reader, run) if following else run
            elif run.attempts:
                if not many.one_name(jobs):
                    click.echo(("\n" if in_a_line else "") + printable(f"==> {run.job} <=="))
                attempt = number or run.attempts[-1].number
                in_a_line = print_output(reader, run.job, run.id, attempt, tail=tail, raw=raw, following=following)
    if as_json and not codes:
        printing.print_json(found.results[0].answer if many.one_name(jobs) else found)
    many.exit_for(codes + many.report_refusals(found))


def _at_its_end(reader: session.Reading, run: RunRecord) -> RunRecord:
    while run.state == "running":
        time.sleep(0.5)
        run = reader.read("output", run.job, {"run": run.id}, RunRecord)
    return run

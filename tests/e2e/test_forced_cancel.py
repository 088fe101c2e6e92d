"""`cancel --force` closes the record before the command has ended, and still keeps what it printed."""

from tests.support.site import NEVER_SOON
from tests.support.waiting import wait_for

COMMAND = "echo so far; touch $QUZENIXD_JOB; exec sleep 100"


def test_the_output_is_kept_whoever_holds_the_command(site):
    def force(name):
        wait_for((site.folder / name).exists)
        site.cli("cancel", name, "--force")

    jobs = {name: {"schedule": NEVER_SOON, "command": COMMAND, "cwd": "."} for name in ("own", "adopted", "unwatched")}
    site.serve(jobs=jobs)
    for name in jobs:
        site.cli("start", name)
    force("own")
    site.kill()
    force("unwatched")
    site.start().wait("attempt_adopted", job="adopted")
    force("adopted")
    site.spawn("wrap", "wrapped", "--", "sh", "-c", COMMAND)
    force("wrapped")

    def record():
        return {run["job"]: (run["state"], run["attempts"][0]["output"]) for run in site.json("history")}

    expected = dict.fromkeys([*jobs, "wrapped"], ("cancelled", "so far\n"))
    wait_for(lambda: record() == expected, 15, what=record)

"""Each verb through the CLI and the API, with few jobs and with many that all differ and have a long history."""

import statistics

from tests.bench import pages, rig
from tests.support.client import get, post

_WINDOWS = {"night": {"from": "22:00", "to": "06:00"}, "weekend": {"days": ["sat", "sun"]}}
_EXTRAS = (
    {},
    {"only_if": "true", "finally": "true", "nice": 10},
    {"params": {"MODE": {"default": "due", "choices": ["due", "all"]}}, "warning_codes": [24]},
    {"expect_file": "dump.sql", "max_memory": "1GB", "max_age_seconds": "8d"},
    {"skip_during": "weekend", "in_window": "after"},
)
_VERBS = (
    "status",
    "status job-1",
    "why job-0",
    "history job-0",
    "actions",
    "report",
    "next job-4",
    "start job-1 -f",
    "start job-2 --set MODE=all -f",
    "ack --failing",
    "pause job-1* --for 1s",
    "reload",
    "check --quiet",
    "check",
    "plan --fail job-0",
    "plan",
)
_READS = ("status", "jobs/job-0/why", "actions", "report")
_ACTIONS = {"jobs/job-1/start": "wait=60", "ack": "failing=1"}


def _jobs(count):
    jobs = pages.jobs_that_all_differ(count)
    for number, job in enumerate(jobs.values()):
        if number % 10 == 5:
            job["needs"] = f"job-{number - 3}"
        elif number % 10 < len(_EXTRAS):
            job |= _EXTRAS[number % 10]
    return jobs


def _median(work):
    """What takes long is done once."""
    first = rig.timed(work)
    return first if first > 2 else statistics.median([first, *(rig.timed(work) for _ in range(4))])


def _answered(response):
    assert response.status in (200, 202), response.status


def every_verb(counts=(10, 10_000), days=400):
    for count in counts:
        with rig.scratch() as site:
            web = {"listen": "127.0.0.1:0", "token": pages.TOKEN}
            site.write(jobs=_jobs(count), web=web, windows=_WINDOWS, defaults={"notify": []}).start(seconds=120)
            site.cli("start", "job-0", "-f", code=1)
            site.stop()
            pages.give_each_job_a_history(site, days)
            pages.store_period_totals(site)
            api = f"{site.start(seconds=120).url}/api/v1"
            figures = {verb: _median(lambda verb=verb: site.cli(*verb.split())) for verb in _VERBS}
            for path in _READS:
                figures[f"GET {path}"] = _median(lambda: _answered(get(f"{api}/{path}", token=pages.TOKEN)))  # noqa: B023
            for path, form in _ACTIONS.items():
                figures[f"POST {path}"] = _median(lambda: _answered(post(f"{api}/{path}", form, token=pages.TOKEN)))  # noqa: B023
        rig.report(f"Each verb with {count:,} jobs", figures, "s")

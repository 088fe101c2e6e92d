"""Every page, with jobs that all differ."""

import asyncio
import re
import sqlite3
import time
from contextlib import closing
from datetime import datetime
from zoneinfo import ZoneInfo

from quzenixd.host.clock import Clock
from quzenixd.scheduler.past_days import USUAL_PERIODS, PeriodKeeper
from quzenixd.store.sqlite import sqlite_database
from tests.bench import rig
from tests.support.client import get, post

TOKEN = "a-token-for-the-benchmark"
LIMIT_MS = 300
LIMITED_TOKEN = "a-token-that-names-its-jobs"
ZONES = ("UTC", "Europe/Berlin", "America/New_York", "Asia/Tokyo", "Australia/Sydney")


def jobs_that_all_differ(count):
    """No two schedules are alike, and none is due while this runs. A tenth of the jobs are steps with a window."""
    jobs = {}
    for number in range(count):
        job = {"command": f"exit {int(number % 100 == 0)} # {number}", "description": f"The work of customer {number}"}
        if number % 10 == 9:
            job |= {"after": f"job-{number - 1}", "skip_during": "night"}
        else:
            zone, minute, rest = ZONES[number % 5], number // 5 % 60, number // 300
            hour = datetime.now(ZoneInfo(zone)).hour
            hours = sorted({(hour + 2 + step) % 24 for step in (rest % 20, rest % 20 + 1 + rest // 20)} - {hour})
            job |= {"schedule": f"{minute} {','.join(map(str, hours))} * * *", "timezone": zone}
        jobs[f"job-{number}"] = job
    return jobs


def give_each_job_a_history(site, days):
    now, today = time.time(), int(time.time() // 86400)
    with closing(sqlite3.connect(site.state / "state.db")) as database, database:
        database.execute(
            "UPDATE jobs SET recent = :recent, durations = '300 310', last_run_at = :now, last_success_at = :now, "
            "today = :today WHERE records = 0",
            {"recent": "s" * 20, "now": now, "today": f"[{today},1,0,0,0,0,0,1,300.0,300.0,1.5,9000000,0]"},
        )
        database.executemany(
            "INSERT INTO totals SELECT ?, 2, 0, 0, 0, 0, 0, 2, 610, 310, 3.5, 9000000, name, 0, 0 FROM jobs ORDER BY name",
            [(day,) for day in range(today - days, today)],
        )


def store_period_totals(site):
    """Does what a daemon that had lived through the made-up days would have done yesterday."""

    async def store():
        database = sqlite_database(site.state / "state.db", lambda: None)
        await PeriodKeeper(database, Clock(), lambda: asyncio.sleep(0)).catch_up()
        await database.close()

    asyncio.run(store())


def _paths(site):
    run = site.events("run_finished", job="job-0")[0]["run_id"]
    lists = ["/", "/?q=customer+7", "/?state=ok", "/?page=50", "/?troubles=2", "/?coming=50"]
    of_jobs = ["/jobs/job-0", "/jobs/job-0?show=failed", "/jobs/job-9", "/jobs/job-8/drill"]
    reports = [*(f"/report/?since={days}d" for days in sorted(USUAL_PERIODS)), "/report/?page=50"]
    return [*lists, *of_jobs, f"/jobs/job-0/runs/{run}/output", *reports]


def pages(count=10_000, days=400):
    """Each page is fetched first by a daemon that has served none. The limited token sees every job."""
    figures, processor = {}, {}
    with rig.scratch() as site:
        limited = {"limited": {"token": LIMITED_TOKEN, "can": "all", "jobs": ["job-*"]}}
        web = {"listen": "127.0.0.1:0", "token": TOKEN, "tokens": limited}
        site.write(
            jobs=jobs_that_all_differ(count), web=web, windows={"night": {"from": "22:00", "to": "06:00"}}
        ).start(seconds=120)
        post(f"{site.url}/api/v1/start", "jobs=job-0 job-*00&wait=60", token=TOKEN)
        site.stop()
        give_each_job_a_history(site, days)
        daily_work = rig.timed(lambda: store_period_totals(site)) / 2  # it has stored today's and tomorrow's

        fetches = {re.sub("runs/[^/]*", "runs/…", path): (path, TOKEN) for path in _paths(site)}
        fetches["/login"] = "/login", None
        fetches |= {f"{path}, limited": (path, LIMITED_TOKEN) for path in ("/", "/jobs/job-0", "/report/?since=365d")}
        for name, (path, token) in fetches.items():
            site.start(seconds=120)
            time.sleep(2)
            for which in ("first", "second"):
                began, worked = time.perf_counter(), rig.processor_seconds(site.process)
                assert get(site.url + path, token=token).status == 200
                figures[f"{name}, {which} fetch"] = 1000 * (time.perf_counter() - began)
                processor[f"{name}, {which} fetch"] = 1000 * (rig.processor_seconds(site.process) - worked)
            site.stop()
    rig.report(
        f"Pages with {count:,} jobs that all differ, {days} days old (the aim is under {LIMIT_MS} ms)", figures, "ms"
    )
    rig.report("The daemon's processor time for them", processor, "ms")
    rig.report("Adding up the report's periods, in the background", {"each day": daily_work}, "s")

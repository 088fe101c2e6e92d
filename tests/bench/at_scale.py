"""What must not grow faster than the work."""

import os
import sqlite3
import statistics
import subprocess
import time
import urllib.request
from contextlib import ExitStack, closing
from types import SimpleNamespace

from tests.bench import rig
from tests.bench.pages import store_period_totals
from tests.support import browser
from tests.support.postgres import Postgres
from tests.support.site import EACH_SECOND, NEVER_SOON, Site
from tests.support.waiting import wait_for

TOKEN = "a-token-for-the-benchmark"
WEB = {"listen": "127.0.0.1:0", "token": TOKEN}


def _fetch(url):
    with urllib.request.urlopen(urllib.request.Request(url, headers={"Authorization": f"Bearer {TOKEN}"})) as response:
        response.read()


def _median_time(work):
    return statistics.median(rig.timed(work) for _ in range(5))


def _worst_lateness(probe, work):
    """Of a once-a-second job while `work` goes on. A slot that never came counts as a whole second."""
    probe.take()
    work()
    time.sleep(1.5)
    starts = probe.take()
    lost = round(starts[-1] // 1 - starts[0] // 1) + 1 - len(starts)
    return max(at % 1 for at in starts) + lost


def many_jobs():
    for count, period in ((10_000, 6), (100_000, 45)):
        with rig.scratch() as site, rig.sink() as work:
            site.write(jobs={name: job | {"schedule": NEVER_SOON} for name, job in rig.jobs(work, count, 1).items()})
            figures = {"first start": rig.timed(lambda: rig.start_quzenixd(site))}
            site.write(jobs=rig.jobs(work, count, period))
            figures["reload that changes every job"] = rig.timed(lambda: site.cli("reload"))
            figures["burst, p99"] = rig.p99(rig.bursts(work, count, period, 3 if count == 10_000 else 1))
            rig.report(f"{count:,} HTTP jobs", figures, "s")
            rig.report("and their memory", {"peak": rig.mebibytes(site.process, "VmHWM")}, "MiB")


def shared_window():
    """10,000 daily jobs at 1,440 different times."""
    windows = {"closed": [{"days": "sun", "from": "02:00", "to": "04:00"}, {"holidays": "DE-BY"}]}
    daily = {f"job-{n}": {"schedule": f"{n % 60} {n // 60 % 24} * * *", "command": "true"} for n in range(10_000)}
    configs = {"without": {}, "with a window": {"windows": windows, "defaults": {"skip_during": "closed"}}}
    times = {name: [] for name in configs}
    for name in [*configs] * 3:
        with rig.scratch() as site:
            site.write(jobs=daily, **configs[name])
            times[name].append(rig.timed(lambda site=site: rig.start_quzenixd(site)))
    rig.report("Sharing a window", {name: statistics.median(times[name]) for name in times}, "s", "without")


def plan():
    """Every job changes, and no two of those that run each minute take equally long."""
    schedules = ["* * * * *"] * 20 + [f"{n % 60} * * * *" for n in range(180)]
    schedules += [f"{n % 60} {n % 24} * * *" for n in range(300)]
    jobs = {f"job-{n}": {"schedule": schedule, "command": "true"} for n, schedule in enumerate(schedules)}
    for n in range(200, 260):
        jobs[f"job-{n}"]["lock"] = f"lock-{n % 3}"
    large = {name: job | {"schedule": f"@every {1 + number}s"} for number, (name, job) in enumerate(jobs.items())}
    with rig.scratch() as site:
        rig.start_quzenixd(site.write(jobs=jobs))
        site.stop()
        with closing(sqlite3.connect(site.state / "state.db")) as database, database:
            database.execute("UPDATE jobs SET durations = CAST(1 + 2 * substr(name, 5) AS TEXT)")
        figures = {}
        for name, config in {"500 ordinary jobs": jobs, "500 jobs, each every 1 to 500 s": large}.items():
            site.write(jobs=config, defaults={"max_retries": 1})
            figures[name] = rig.timed(lambda: site.cli("plan"))
    rig.report("A week's plan", figures, "s")


def disturbances():
    with rig.scratch() as site, rig.sink() as probe, rig.sink() as dead:
        ticker = {"ticker": {"schedule": EACH_SECOND, **probe.job(0)}}

        def daily(minute):
            job = {"command": "true"}
            return ticker | {
                f"job-{n}": job | {"schedule": f"{(n + minute) % 60} {n % 24} 29 2 *"} for n in range(10_000)
            }

        def reloads():
            for minute in range(1, 6):
                site.write(jobs=daily(minute), web=WEB).cli("reload")

        rig.start_quzenixd(site.write(jobs=daily(0), web=WEB))
        url, times = site.url, {}
        figures = {"during reloads of 10,000 changed jobs": _worst_lateness(probe, reloads)}
        for path in ("/", "/jobs/job-1", "/api/v1/status", "/metrics"):

            def hammer(path=path):
                deadline, took = time.time() + 5, []
                while time.time() < deadline:
                    took.append(rig.timed(lambda: _fetch(url + path)))
                times[path] = statistics.median(took)

            figures[f"while {path} is fetched without a pause"] = _worst_lateness(probe, hammer)
        hung = {f"hung-{n}": {"schedule": "@every 2s", "url": f"{dead.work}/hang"} for n in range(1000)}
        site.write(jobs=ticker | hung).cli("reload")
        figures["with 1,000 jobs hanging on another host"] = _worst_lateness(probe, lambda: time.sleep(10))
        site.kill()
    rig.report("A once-a-second job's worst lateness", figures, "s")
    rig.report("Fetching with 10,000 jobs, median", times, "s")


def long_output():
    """A gigabyte of lines, with a secret to look for."""
    flood = (
        "yes 'a line of a backup tool, with a path: /var/lib/postgresql/15/main/base/16384/2619' | head -c 1000000000"
    )
    os.sync()  # what an earlier benchmark has written
    with rig.scratch() as site:
        probe = rig.Commands(site.folder)
        job = {"schedule": NEVER_SOON, "command": flood, "env": {"PASSWORD": "a-secret-to-mask"}}
        rig.start_quzenixd(site.write(jobs={"flood": job, "ticker": {"schedule": EACH_SECOND, **probe.job(0)}}))
        (holder,) = (SimpleNamespace(pid=pid) for pid in wait_for(site.holders))
        wait_for(probe.count)
        memory = {"the holder before": rig.mebibytes(holder, "VmHWM")}

        def floods():
            for count in range(1, 6):
                site.cli("start", "flood")
                site.wait("run_finished", count, job="flood")

        late = _worst_lateness(probe, floods)
        took = statistics.median(event["duration"] for event in site.events("attempt_finished", job="flood"))
        memory |= {
            "the holder after": rig.mebibytes(holder, "VmHWM"),
            "the daemon": rig.mebibytes(site.process, "VmHWM"),
        }
        # Last, or the daemon's commits would wait for the disk to take these gigabytes.
        floor = _median_time(lambda: subprocess.run(f"{flood} | cat >{site.folder}/floor", shell=True, check=True))
    rig.report("1 GB of output", {"floor": floor, "quzenixd": took}, "s", "floor")
    rig.report("A once-a-second command meanwhile", {"worst lateness": late}, "s")
    rig.report("Peak memory", memory, "MiB")


def output_page():
    """100 MB, which is as much as an attempt keeps by default."""
    with rig.scratch() as site, rig.sink() as probe:
        job = {"schedule": NEVER_SOON, "command": "yes 'a line of a backup tool' | head -c 100000000"}
        rig.start_quzenixd(
            site.write(jobs={"flood": job, "ticker": {"schedule": EACH_SECOND, **probe.job(0)}}, web=WEB)
        )
        site.cli("start", "flood")
        address = f"{site.url}/jobs/flood/runs/{site.wait('run_finished', job='flood')['run_id']}/output"
        os.sync()
        figures = {}

        def downloads():
            figures["the download"] = statistics.median(rig.timed(lambda: _fetch(f"{address}.txt")) for _ in range(30))

        figures["a once-a-second job's worst lateness meanwhile"] = _worst_lateness(probe, downloads)
        with browser.browser() as chromium:
            page = chromium.new_page(viewport={"width": 390, "height": 844})
            browser.log_in(page, site.url, TOKEN)
            figures["its page, until Chromium has drawn it"] = _median_time(
                lambda: (page.goto(address), page.screenshot())
            )
    rig.report("100 MB of output on the web", figures, "s")


def _fill(path, runs):
    """Runs of 1,000 of the jobs, interleaved as they would be after years."""
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(f"""
            PRAGMA cache_size = -1000000;
            DELETE FROM runs; DELETE FROM attempts;
            WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {runs})
            INSERT INTO runs
                (seq, id, job, "trigger", scheduled_at, last_slot, era, state, slots, attempt, warned, open)
            SELECT i, lower(hex(randomblob(18))), 'job-' || (i % 1000), 'schedule', 1e9 + i / 1000, 1e9 + i / 1000, 0,
                   'succeeded', 1, 1, 0, 0 FROM n;
            INSERT INTO attempts (run, number, outcome, status, started_at, finished_at, duration, node, output)
            SELECT seq, 1, 'success', 200, scheduled_at, scheduled_at, 0.01, 'here', x'4f4b' FROM runs;
            UPDATE runs SET finished_at = scheduled_at;
            WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 399999)
            INSERT INTO totals SELECT {int(time.time() // 86400) - 1} - i / 1000, 12, 0, 0, 0, 0, 0, 12, 0.12, 0.01,
                   NULL, NULL, 'job-' || (i % 1000), 0, 0 FROM n;
            UPDATE jobs SET records = {runs // 1000} WHERE CAST(substr(name, 5) AS INTEGER) < 1000;
        """)


def long_history():
    with rig.scratch() as site, rig.sink() as work, rig.sink() as probe:
        quiet = {name: job | {"schedule": NEVER_SOON} for name, job in rig.jobs(work, 10_000, 1).items()}
        rig.start_quzenixd(site.write(jobs=quiet, web=WEB))
        site.stop()
        _fill(site.state / "state.db", 5_000_000)
        store_period_totals(site)
        os.sync()
        figures = {"start": rig.timed(lambda: rig.start_quzenixd(site))}
        for verb in (
            "status",
            "status job-7",
            "history",
            "history job-7",
            "history --failed",
            "why job-7",
            "report",
            "report --since 400d",
        ):
            figures[f"quzenixd {verb}"] = _median_time(lambda verb=verb: site.cli(*verb.split()))
        url = site.url
        for path in ("/", "/?q=job+7", "/jobs/job-7", "/jobs/job-7?show=failed", "/report/", "/report/?since=365d"):
            figures[f"the page {path}"] = _median_time(lambda path=path: _fetch(url + path))
        site.write(jobs=rig.jobs(work, 10_000, 6), defaults={"keep_runs": 10_000}).cli("reload")
        figures["burst of 10,000, p99"] = rig.p99(rig.bursts(work, 10_000, 6))

        def prune():
            ticker = {"ticker": {"schedule": EACH_SECOND, **probe.job(0)}}
            site.write(jobs=quiet | ticker, defaults={"keep_runs": 4500}).cli("reload")
            with closing(sqlite3.connect(site.state / "state.db")) as database:
                began = time.time()
                while database.execute("SELECT min(seq) FROM runs").fetchone()[0] < 500_000:
                    time.sleep(0.5)
            figures["pruning 500,000 runs"] = time.time() - began

        figures["a once-a-second job's worst lateness then"] = _worst_lateness(probe, prune)
    rig.report("With 5 million runs in the database", figures, "s")


def nodes():
    """More jobs each second than the nodes can run, so that the rate is the limit."""
    server = Postgres()
    rates, statements = {}, {}
    try:
        for count in (1, 2, 3):
            name = server.new_database()
            with ExitStack() as stack:
                folder, work = stack.enter_context(rig.scratch()).folder, stack.enter_context(rig.sink())
                for number in range(count):
                    site = Site(folder / str(number))
                    stack.callback(site.close)
                    rig.start_quzenixd(
                        site.write(jobs=rig.jobs(work, 5000, 1), database=server.url(name), node=f"n{number}")
                    )
                time.sleep(5)
                work.take()
                time.sleep(15)
                rates[f"{count} nodes"] = len(work.take()) / 15
                with server.counting_statements() as counted:
                    work.take()
                    time.sleep(5)
                    runs = len(work.take())
                statements[f"{count} nodes"] = counted[0] / runs
    finally:
        server.close()
    rig.report("Sustained rate on PostgreSQL", rates, "runs/s")
    rig.report("Statements that the server executed for each run", statements, "")

"""The real process under real faults."""

import json
import random
import resource
import signal
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest

from tests.bench import rig
from tests.bench.rig import mebibytes
from tests.support.record import assert_no_slot_is_missing
from tests.support.site import EACH_SECOND
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow
TICK = {"schedule": EACH_SECOND, "command": "echo $QUZENIXD_RUN_ID >>ticks", "cwd": "."}
GATED = {"schedule": EACH_SECOND, "command": "until [ -e go ]; do sleep 0.05; done", "cwd": "."}


def outlast_an_outage(site, hook, target, begin, end, seconds=0):
    config = {"channels": {"hook": hook.channel}, "heartbeat_url": target.url, "heartbeat_seconds": 0.2}
    # Through a pipe, because a limit on file sizes would also stop a log file.
    with site.log.open("ab") as log:
        relay = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=log)
    site.write(jobs={"tick": TICK, "held": GATED}, **config).start(stdout=relay.stdin, stderr=relay.stdin)
    relay.stdin.close()
    site.wait("attempt_started", job="held")
    begin()
    over_at = time.monotonic() + seconds
    site.wait("database_failed")
    (site.folder / "go").touch()
    wait_for(hook.events)
    beats, ticks = len(target.requests), len(site.lines("ticks"))
    over_at = max(over_at, time.monotonic() + 1)
    wait_for(lambda: time.monotonic() > over_at)
    assert (len(target.requests), len(site.lines("ticks"))) == (beats, ticks)
    end()
    wait_for(lambda: len(target.requests) > beats and len(site.lines("ticks")) > ticks)
    site.stop()
    relay.wait(40)
    assert hook.events() == ["daemon", "recovered"]
    assert site.history("held")[0]["state"] == "succeeded"
    assert set(site.lines("ticks")) == {run["id"] for run in site.history("tick") if run["state"] == "succeeded"}
    assert_no_slot_is_missing(site.history("tick"), 1)


def test_a_write_lock_held_for_thirty_seconds(site, hook, target):
    holders = []

    def lock():
        holders.append(sqlite3.connect(site.state / "state.db", isolation_level=None, timeout=30))
        holders[0].execute("BEGIN IMMEDIATE")

    outlast_an_outage(site, hook, target, lock, lambda: holders[0].close(), seconds=30)


def test_a_full_disk(site, hook, target):
    def limit(size):
        return lambda: resource.prlimit(site.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    outlast_an_outage(site, hook, target, limit(4096), limit(resource.RLIM_INFINITY))


def test_a_damaged_database_is_reported_and_left_as_it_is(site, hook):
    site.serve(jobs={"tick": TICK}, channels={"hook": hook.channel}).stop()
    database, ticks = site.state / "state.db", site.lines("ticks")
    database.write_bytes(damaged := database.read_bytes()[:4096] + random.Random(0).randbytes(100_000))
    site.start(ready=False)
    assert "is damaged" in wait_for(lambda: hook.accepted)[0]["text"]
    assert "is damaged" in site.cli("status", code=1).stderr
    site.stop()
    assert (database.read_bytes(), site.lines("ticks")) == (damaged, ticks)


def test_jobs_go_on_while_nobody_reads_the_log_and_what_was_lost_is_counted(site):
    chatty = {f"chatty-{number}": {"schedule": EACH_SECOND, "command": "seq -f %03000.0f 1000"} for number in range(5)}
    site.write(jobs=chatty | {"tick": TICK}).start(ready=False, stderr=subprocess.PIPE)
    wait_for(lambda: len(site.lines("ticks")) >= 8)
    assert mebibytes(site.process, "VmHWM") < 150
    site.process.terminate()
    assert any(json.loads(line)["count"] for line in site.process.stderr if '"log_dropped"' in line)


def test_a_stop_does_not_wait_for_a_log_that_nobody_reads(site):
    site.write(jobs={"a": TICK | {"command": "seq -f %0999.0f 999; echo >>ticks"}}).start(
        ready=False, stderr=subprocess.PIPE
    )
    wait_for(lambda: site.lines("ticks"))
    site.process.terminate()
    assert site.process.wait(40) == 0


def starve(process, seconds):
    """Lets the process work for a ninth of the time."""
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        process.send_signal(signal.SIGSTOP)
        time.sleep(0.08)
        process.send_signal(signal.SIGCONT)
        time.sleep(0.01)


@pytest.mark.parametrize("runs", [10_000, pytest.param(100_000, marks=pytest.mark.soak)])
def test_memory_descriptors_and_the_database_stay_flat(site, runs):
    with rig.sink() as work:
        jobs = rig.jobs(work, 450, 1) | {
            f"command-{n}": {"schedule": EACH_SECOND, "command": "echo hello"} for n in range(50)
        }
        site.write(jobs=jobs, defaults={"keep_runs": 3}).start(ready=False, stderr=subprocess.DEVNULL)

        def measure(after):
            wait_for(lambda: work.count() >= 0.9 * after, seconds=runs / 50)
            descriptors = len(list(Path(f"/proc/{site.process.pid}/fd").iterdir()))
            with closing(sqlite3.connect(site.state / "state.db")) as database:
                return mebibytes(site.process), descriptors, database.execute("PRAGMA page_count").fetchone()[0]

        # A daemon that falls behind fills its buffers, once. On a busy machine that could come between the samples.
        wait_for(work.count)
        starve(site.process, 15)
        early = measure(4000)
        late = measure(max(runs, work.count() / 0.9 + 6000))
        with closing(sqlite3.connect(site.state / "state.db")) as database:
            wait_for(lambda: database.execute("SELECT count(*) FROM runs").fetchone()[0] < len(jobs) * 8)
    print(f"MiB, descriptors and pages: {early} and then {late}")
    assert late[0] < early[0] + 8 and late[2] < 1000  # 100,000 runs would take 8,000 pages
    assert late[1] < 128 + 2 * 50 + 30  # a socket for each request in flight, and two for each command

"""Starts a contender, and measures it from outside."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

from tests.support.site import ROOT, Site
from tests.support.waiting import wait_for

HERE = Path(__file__).parent
PEERS = Path(os.environ.get("BENCH_PEERS", ROOT / ".venv-peers")) / "bin"
ROUNDS = 5
REPORTED = {}


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def scratch():
    """On a real disk, since /tmp may be memory, where a commit costs nothing."""
    with tempfile.TemporaryDirectory(dir="/var/tmp", prefix="quzenixd-bench-") as folder:
        site = Site(Path(folder))
        try:
            yield site
        finally:
            site.close()


class Requests:
    """HTTP work, timed by its arrival at the sink."""

    def __init__(self, port):
        self.work = f"http://127.0.0.1:{port}"

    def job(self, number):
        return {"url": f"{self.work}/{number}"}

    def count(self):
        return self._ask("count")

    def take(self):
        return self._ask("take")

    def _ask(self, what):
        with urllib.request.urlopen(f"{self.work}/{what}") as response:
            return json.load(response)


@contextmanager
def sink():
    with running([sys.executable, HERE / "sink.py"], stdout=subprocess.PIPE) as process:
        yield Requests(int(process.stdout.readline()))


class Commands:
    """Command work, timed by the command itself."""

    def __init__(self, folder):
        self._file = folder / "starts"
        self._file.touch()
        self.work = f"date +%s.%N >>{self._file}"

    def job(self, _):
        return {"command": self.work}

    def count(self):
        return self._file.read_text().count("\n")

    def take(self):
        starts = [float(line) for line in self._file.read_text().split()]
        self._file.write_text("")
        return starts


def jobs(work, count, period, offset=0):
    schedule = f"@every {period}s" + (f" from 2026-01-01 00:00:{offset:02}" if offset else "")
    return {f"job-{number}": {"schedule": schedule, **work.job(number)} for number in range(count)}


def wait_for_text(path, text, process):
    def written():
        assert process.poll() is None, path.read_text()[-3000:]
        return path.exists() and text in path.read_bytes()

    wait_for(written, 600)


def start_quzenixd(site):
    """Does not parse the log, which would take processor time from the daemon."""
    site.log.unlink(missing_ok=True)
    site.start(ready=False)
    wait_for_text(site.log, b'"daemon_started"', site.process)
    return site.process


def write_cronstable(site, work, count, schedule, durable):
    text = f"state:\n  path: {site.folder}/state\n" if durable else ""
    text += "jobs:\n" + "".join(
        f"  - name: job-{number}\n    command: {work.work}\n    schedule:{schedule}\n" for number in range(count)
    )
    (site.folder / "cronstable.yaml").write_text(text)
    return [PEERS / "cronstable", "-c", site.folder / "cronstable.yaml"]


@contextmanager
def contender(name, site, work, count, period, offset=0):
    second = f"*/{period}" if period < 60 else str(offset)
    if name == "quzenixd":
        yield start_quzenixd(site.write(jobs=jobs(work, count, period, offset)))
        return
    if name.startswith("cronstable"):
        command = write_cronstable(site, work, count, f'\n      second: "{second}"', name.endswith("durable"))
    else:
        command = [PEERS / "python", HERE / "others.py", name, str(count), second, work.work]
    with site.log.open("wb") as log, running(command, stdout=log, stderr=log, cwd=site.folder) as process:
        if name.startswith("cronstable"):
            wait_for(work.count, 120)
        else:
            wait_for_text(site.log, b"ready", process)
        yield process


def bursts(work, count, period, rounds=ROUNDS, offset=0):
    """Each round's latenesses, sorted. With a short period, the first slot is left to warm up."""
    due = ((time.time() - offset) // period + (2 if period < 60 else 1)) * period + offset
    due += period * (due < time.time() + 1)
    for _ in range(rounds):
        time.sleep(max(due - 0.3 - time.time(), 0))
        work.take()
        time.sleep(due + 0.5 - time.time())
        while work.count() < count and time.time() < due + period - 0.7:
            time.sleep(0.3)
        late = sorted(at - due for at in work.take())
        assert len(late) == count and late[0] >= 0, f"{len(late)} of {count} came within their period"
        yield late
        due += period


def p99(rounds):
    return statistics.median(late[int(0.99 * (len(late) - 1))] for late in rounds)


def mebibytes(process, field="VmRSS"):
    return int(Path(f"/proc/{process.pid}/status").read_text().split(f"{field}:")[1].split()[0]) / 1024


def processor_seconds(process):
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{process.pid}/task").glob("*/schedstat")) / 1e9


def timed(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def report(title, figures, unit, against=None):
    print(f"\n{title}")
    for name, value in figures.items():
        ratio = f"  {value / figures[against]:5.2f} × {against}" if against and name != against else ""
        print(f"  {name:50} {value:9.3f} {unit}{ratio}", flush=True)
    REPORTED[title] = figures, unit

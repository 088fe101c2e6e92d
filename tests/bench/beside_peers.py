"""quzenixd, the peers and the floors, in turn on the same work."""

import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from tests.bench import rig
from tests.support.waiting import wait_for


def http_burst():
    figures = {}
    periods = {"floor": 4, "quzenixd": 6, "apscheduler": 10, "apscheduler-sqlite": 30}
    for name, period in periods.items():
        with rig.scratch() as site, rig.sink() as work, rig.contender(name, site, work, 10_000, period):
            figures[name] = rig.p99(rig.bursts(work, 10_000, period, 3 if period > 10 else rig.ROUNDS))
    rig.report("10,000 HTTP jobs due at once, p99", figures, "s", "floor")


def command_burst():
    figures = {}
    for name in ("floor", "quzenixd", "cronstable", "cronstable-durable"):
        with rig.scratch() as site, rig.contender(name, site, work := rig.Commands(site.folder), 500, 4):
            figures[name] = rig.p99(rig.bursts(work, 500, 4, 7))
    rig.report("500 commands due at once, p99", figures, "s", "floor")


def _lone(name, period, offset=0):
    with rig.scratch() as site:
        work = rig.Commands(site.folder)
        with rig.contender(name, site, work, 1, period, offset):
            return 1000 * statistics.median(
                late[0] for late in rig.bursts(work, 1, period, 5 if period > 1 else 15, offset)
            )


def lone_command():
    """Each minute is cron's finest grain. A long sleep overshoots, so the two periods tell different stories."""
    names = ("quzenixd", "floor", "apscheduler", "apscheduler-sqlite", "cronstable", "cronstable-durable")
    with ThreadPoolExecutor(len(names)) as pool:  # side by side, each at its own second of the minute
        minutely = dict(zip(names, pool.map(_lone, names, [60] * 6, range(0, 60, 10)), strict=True))
    rig.report("A lone command each minute, median", minutely, "ms", "floor")
    rig.report("A lone command each second, median", {name: _lone(name, 1) for name in names}, "ms", "floor")


def _started(site, name, count):
    """Daily jobs. quzenixd says when it is ready; cronstable does not, so an @reboot job tells."""
    work = rig.Commands(site.folder)
    if name == "quzenixd":
        daily = {f"job-{number}": {"schedule": "0 0 * * *", **work.job(number)} for number in range(count)}
        site.write(jobs=daily)
        return rig.timed(lambda: rig.start_quzenixd(site)), site.process
    command = rig.write_cronstable(site, work, count, ' "0 0 * * *"', durable=True)
    with command[-1].open("a") as config:
        config.write(f'  - name: probe\n    command: {work.work}\n    schedule: "@reboot"\n')
    began = time.time()
    site.process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
    try:
        wait_for(work.count, 300)
    except BaseException:
        site.kill()
        raise
    return work.take()[0] - began, site.process


def start():
    seconds, memory = {}, {}
    for name in ("cronstable-durable", "quzenixd"):
        rounds = []
        for _ in range(3):
            with rig.scratch() as site:
                took, process = _started(site, name, 10_000)
                time.sleep(2)
                rounds.append((took, rig.mebibytes(process)))
                site.kill()
                parse = f"import yaml; yaml.load(open('{site.config}'), yaml.CSafeLoader)"
                if name == "quzenixd":
                    seconds["floor"] = rig.timed(lambda parse=parse: subprocess.run([sys.executable, "-c", parse]))
        seconds[name], memory[name] = map(statistics.median, zip(*rounds, strict=True))
    rig.report("First start with 10,000 jobs", seconds, "s", "cronstable-durable")
    rig.report("Memory after that start", memory, "MiB", "cronstable-durable")


def idle():
    memory, share = {}, {}
    for name in ("cronstable-durable", "quzenixd"):
        with rig.scratch() as site:
            _, process = _started(site, name, 10)
            time.sleep(3)
            before = rig.processor_seconds(process)
            time.sleep(30)
            share[name], memory[name] = (rig.processor_seconds(process) - before) / 30 * 100, rig.mebibytes(process)
            site.kill()
    rig.report("Idle with 10 jobs, memory", memory, "MiB", "cronstable-durable")
    rig.report("Idle with 10 jobs, share of a core", share, "%")

"""quzenixd, the peers and the floors, in turn on the same work."""

import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

from tests.bench import rig
from tests.support.waiting import wait_for

_ROUNDS_BESIDE_THE_FLOOR = 7


def _requests(_):
    return rig.sink()


def _commands(site):
    return nullcontext(rig.Commands(site.folder))


def _burst(kind, count, name, period, rounds, offset=0):
    with rig.scratch() as site, kind(site) as work, rig.contender(name, site, work, count, period, offset):
        return rig.p99(rig.bursts(work, count, period, rounds, offset))


def _beside_the_floor(kind, count, period, offset):
    """The two take turns round by round, since this machine's speed drifts."""
    with ThreadPoolExecutor() as pool:
        floor = pool.submit(_burst, kind, count, "floor", period, _ROUNDS_BESIDE_THE_FLOOR)
        ours = pool.submit(_burst, kind, count, "quzenixd", period, _ROUNDS_BESIDE_THE_FLOOR, offset)
    return {"floor": floor.result(), "quzenixd": ours.result()}


def http_burst():
    figures = _beside_the_floor(_requests, 10_000, period=10, offset=3)
    figures["apscheduler"] = _burst(_requests, 10_000, "apscheduler", 10, rig.ROUNDS)
    figures["apscheduler-sqlite"] = _burst(_requests, 10_000, "apscheduler-sqlite", 30, 3)
    rig.report("10,000 HTTP jobs due at once, p99", figures, "s", "floor")


def command_burst():
    figures = _beside_the_floor(_commands, 500, period=4, offset=2)
    figures |= {name: _burst(_commands, 500, name, 4, 7) for name in ("cronstable", "cronstable-durable")}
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

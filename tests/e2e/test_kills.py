"""Kills and power cuts at random moments, judged from what the jobs themselves saw.

SOAK_KILLS sets how many kills `make soak` makes in all.
"""

import fcntl
import os
import random
import signal
import struct
import subprocess
import time
from collections import Counter, defaultdict
from contextlib import suppress

import pytest
from aiohttp import web

from tests.support.record import assert_no_slot_is_missing
from tests.support.site import EACH_SECOND, FAST_HTTP, NEVER_SOON
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow
SOAK_KILLS = int(os.environ.get("SOAK_KILLS", 10_000))
EXT4_IOC_SHUTDOWN, NOLOGFLUSH = 0x8004587D, 2
SCRIPT = (
    'exec 9>$QUZENIXD_JOB.lock; flock -n 9 || echo "$QUZENIXD_JOB" >>overlaps; '
    'echo "$QUZENIXD_JOB $QUZENIXD_SCHEDULED_AT $QUZENIXD_RUN_ID $QUZENIXD_ATTEMPT" >>seen; '
    "echo $QUZENIXD_RUN_ID; sleep 0.$(($$ % 7)); test -e calm || test $(($$ % 3)) = 0"
)
CLEANUP = (
    'exec 9>$QUZENIXD_JOB.lock; flock -n 9 || echo "$QUZENIXD_JOB" >>overlaps; '
    # If the holder died before the shell was up, $PPID is whoever adopts orphans, which is the same for all.
    "holder=$PPID; grep -qs quzenixd.holder /proc/$holder/cmdline || holder=dead-before-$$; "
    'echo "$QUZENIXD_RUN_ID $QUZENIXD_ATTEMPT $QUZENIXD_OUTCOME $holder" >>cleanups; '
    'sleep 0.0$(($$ % 10)); echo "$QUZENIXD_RUN_ID $QUZENIXD_ATTEMPT" >>cleaned'
)
# A holder starts twenty times as fast as a daemon, so most kills are its.
MIXED = ("holder",) * 8 + ("daemon", "both")


class Workload:
    """Commands and requests that fail at random until it is calm."""

    def __init__(self, site, hook, target, seed):
        self.site, self.hook, self.target, self.chance = site, hook, target, random.Random(seed)
        calm = site.folder / "calm"
        target.answers["/"] = lambda _: web.Response(status=200 if calm.exists() or random.random() < 0.3 else 500)
        self.jobs = {f"command-{number}": {"command": SCRIPT, "cwd": "."} for number in range(4)}
        self.jobs |= {f"request-{number}": {"url": f"{target.url}/?request-{number}"} for number in range(4)}
        for name in ("command-0", "command-1", "request-0"):
            self.jobs[name] |= {"finally": CLEANUP, "cwd": "."}
        defaults = {"schedule": EACH_SECOND, "retry_on": "any", "max_retries": 2, "retry_delay_seconds": 0.1}
        defaults |= {"flap_seconds": 0, "keep_runs": 10**6}
        site.write(jobs=self.jobs, defaults=defaults, channels={"hook": hook.channel}, http_limits=FAST_HTTP)

    def wait_for_a_bad_moment(self):
        """Most of the work is in the first moments of a second."""
        time.sleep(self.chance.choice([self.chance.random(), 1 - time.time() % 1 + self.chance.random() * 0.15]))

    def check(self):
        """Returns the commands' attempts that had started."""
        site = self.site
        (site.folder / "calm").touch()
        successes = {name: len(site.events("run_finished", job=name, state="succeeded")) for name in self.jobs}
        site.start()
        for name, count in successes.items():
            site.wait("run_finished", count + 2, job=name, state="succeeded")
        site.stop()

        seen = [tuple(line.split()) for line in site.lines("seen")]
        marks = ("X-Quzenixd-Scheduled-At", "Idempotency-Key", "X-Quzenixd-Attempt")
        seen += [(request.path[2:], *(request.headers[mark] for mark in marks)) for request in self.target.requests]
        assert max(Counter((job, slot, attempt) for job, slot, _, attempt in seen).values()) == 1
        assert site.lines("overlaps") == []
        assert [alert["title"] for alert in self.hook.accepted if "restored" in alert["title"]] == []
        commands = []
        for name in self.jobs:
            record = site.history(name)
            assert_no_slot_is_missing(record, 1)
            recorded = {(run["id"], str(attempt["number"])): attempt for run in record for attempt in run["attempts"]}
            started = {(run, attempt) for job, _, run, attempt in seen if job == name}
            assert started <= recorded.keys()
            if "finally" in self.jobs[name]:
                self._check_cleanups({key: recorded[key] for key in started})
            results = "".join(run["state"][0] for run in record if run["state"] in ("succeeded", "failed"))
            told = list({alert["id"]: alert["event"] for alert in self.hook.accepted if alert["job"] == name}.values())
            assert told == ["failed", "recovered"] * results.count("fs")
            if name.startswith("command"):
                commands += [(key[0], recorded[key]) for key in started]
        assert all(each["output"] == f"{run}\n" for run, each in commands if each["outcome"] != "interrupted")
        return [attempt for _, attempt in commands]

    def tries_to_clean_up(self):
        """Returns, by run and attempt, the outcome that each try was told and its holder."""
        tries = defaultdict(list)
        for run, attempt, outcome, holder in map(str.split, self.site.lines("cleanups")):
            tries[run, attempt].append((outcome, holder))
        return tries

    def _check_cleanups(self, started):
        tries, cleaned = self.tries_to_clean_up(), {tuple(line.split()) for line in self.site.lines("cleaned")}
        assert started
        for key, attempt in started.items():
            holders = [holder for _, holder in tries[key]]
            assert len(set(holders)) == len(holders), "only the death of a holder excuses another try"
            if not attempt["cleanup"]["succeeded"]:
                assert "interrupted" in attempt["cleanup"]["cause"], "every try was cut off"
            else:
                assert key in cleaned and tries[key][-1][0] == attempt["outcome"]


def in_soak(share, *values):
    return pytest.param(*values, round(SOAK_KILLS * share), marks=pytest.mark.soak)


@pytest.mark.parametrize(("seed", "kills"), [(0, 6), in_soak(0.04, 1)])
def test_killing_only_the_daemon_interrupts_no_command(site, hook, target, seed, kills):
    work = Workload(site, hook, target, seed)
    for _ in range(kills):
        site.start(ready=work.chance.random() < 0.9)
        work.wait_for_a_bad_moment()
        site.kill()
    assert {attempt["outcome"] for attempt in work.check()} == {"success", "exit_code"}
    assert {len(tries) for tries in work.tries_to_clean_up().values()} == {1}


@pytest.mark.parametrize(("seed", "kills"), [(0, 40), *(in_soak(0.24, seed) for seed in range(1, 5))])
def test_kill_9_of_the_daemon_the_holder_or_both_at_random_moments(site, hook, target, seed, kills):
    work = Workload(site, hook, target, seed)
    site.start()
    for victim in work.chance.choices(MIXED, k=kills):
        if victim == "holder":
            time.sleep(work.chance.random() * 0.3)
            wait_for(site.kill_holders)
        else:
            work.wait_for_a_bad_moment()
            site.kill(with_holders=victim == "both")
            site.start(ready=False)
    site.kill()
    assert "interrupted" in {attempt["outcome"] for attempt in work.check()}


class Disk:
    """The state's file system. A power cut shuts it down without a flush, so it loses what was not on its disk."""

    def __init__(self, site, mounted):
        self._site, self._mounted = site, mounted
        self._image, self._path = site.folder / "image", site.folder / "disk"
        subprocess.run(["mkfs.ext4", "-q", self._image, "200M"], check=True, capture_output=True)
        mounted(self._path, "-o", "loop", self._image)
        site.state = self._path / "state"
        site.env = {"QUZENIXD_STATE_DIR": str(site.state)}

    def cut_the_power(self):
        """The processes halt first. ext4 can report success for a flush that the shutdown has cut short, and in a
        real power cut nobody is left to act on that.
        """
        assert self._path.is_mount()
        descriptor = os.open(self._path, os.O_RDONLY)
        self._site.process.send_signal(signal.SIGSTOP)
        for holder in self._site.holders():
            with suppress(ProcessLookupError):
                os.kill(holder, signal.SIGSTOP)
        fcntl.ioctl(descriptor, EXT4_IOC_SHUTDOWN, struct.pack("I", NOLOGFLUSH))
        os.close(descriptor)
        self._site.kill(with_holders=True)
        wait_for(lambda: subprocess.run(["umount", self._path], capture_output=True).returncode == 0)
        self._mounted(self._path, "-o", "loop", self._image)


@pytest.mark.parametrize("cuts", [3, pytest.param(100, marks=pytest.mark.soak)])
def test_power_cuts(site, hook, target, mounted, cuts):
    disk = Disk(site, mounted)
    work = Workload(site, hook, target, cuts)
    for _ in range(cuts):
        site.start().wait("attempt_started", len(site.events("attempt_started")) + 1)
        work.wait_for_a_bad_moment()
        disk.cut_the_power()
    work.check()


def test_a_power_cut_repeats_no_clean_up_that_had_finished_and_loses_none(site, mounted):
    """The daemon is frozen, so that nothing is committed."""
    disk = Disk(site, mounted)
    wait = "touch $QUZENIXD_JOB.began; until [ -e $QUZENIXD_JOB.go ]; do sleep 0.02; done"
    job = {"schedule": NEVER_SOON, "cwd": ".", "command": wait, "finally": "echo $QUZENIXD_OUTCOME >>$QUZENIXD_JOB"}
    site.serve(jobs={name: dict(job) for name in ("finished", "later", "working")}).cli("start", "*")
    wait_for(lambda: len(list(site.folder.glob("*.began"))) == 3)
    site.process.send_signal(signal.SIGSTOP)
    (site.folder / "finished.go").touch()
    wait_for(lambda: site.lines("finished"))
    (journal,) = site.state.glob("holders/*/journal")
    wait_for(lambda: journal.read_bytes().count(b'"status": 0') >= 3)  # the command twice, and its clean-up
    flush_is_due = time.time() + 0.5
    wait_for(lambda: time.time() > flush_is_due)
    (site.folder / "later.go").touch()
    wait_for(lambda: site.lines("later"))  # so the holder is past that flush
    disk.cut_the_power()
    site.start()
    assert site.wait("run_finished", job="finished")["state"] == "succeeded"
    site.wait("run_finished", job="working")
    assert (site.lines("finished"), site.lines("working")) == (["success"], ["interrupted"])

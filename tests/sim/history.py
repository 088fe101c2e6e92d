"""One seeded history of crashes, restarts, reloads, pauses, clock jumps, failed writes and outages."""

from contextlib import suppress

from quzenixd.core.step import Refused
from quzenixd.store.database import Unavailable
from tests.sim.watchman import HEARTBEAT_SECONDS, LONGEST_SUCCESS_SECONDS, Watchman

RESTLESS = "restless"  # the one job that reloads remove, disable and reschedule


class History:
    """`pace` stretches every time, so that a year has about as much in it as some days."""

    def __init__(self, stage, pace=1):
        self.stage, self.random, self.pace = stage, stage.random, pace
        self.jobs = {f"job-{number}": self._job() for number in range(5)}
        self.listed = self.jobs | {RESTLESS: self._job()}
        self.top = {"lock_timeout_seconds": 60 * pace, "max_concurrent_commands": self.random.choice([2, 256])}
        self.top["http_limits"] = {"retry_delay_seconds": [0, 10**9], "timeout_seconds": [0, 10**9]}
        self.top |= {"heartbeat_url": "http://watcher/", "heartbeat_seconds": HEARTBEAT_SECONDS * pace}
        self.broken, self.hanging = set(), set()
        self.upsets = []  # when a message may have been repeated, or the pace lost
        self.hurried = set()  # jobs whose waits an operator has cut short
        self.set_backs = self.backward_jumps = self.leaps = 0
        self.began, self.calm_from = None, None
        stage.behaviour = self._behave

    def play(self, seconds):
        stage = self.stage
        self.began = stage.now
        stage.start(self.listed, **self.top).run(1)
        Watchman(stage, self.jobs, self.pace)
        upsets = [self._crash] * 4 + [self._break_job] * 5 + [self._operate] * 3 + [self._reload, self._restart]
        upsets += [self._jump, self._outage, self._full_disk, self._flaky_disk, self._freeze, self._hang]
        while stage.loop.time() < seconds:
            stage.run(self.random.expovariate(1 / 25) * self.pace)
            self.random.choice(upsets)()
        self._calm_down()

    def _job(self):
        pick, pace = self.random.choice, self.pace
        job = {
            "schedule": f"@every {pick([7, 20, 60]) * pace}s"
            if self.random.random() < 0.8 or pace > 1
            else "* * * * *",
            "timeout_seconds": pick([30, 30, 400]) * pace,
            "max_retries": pick([0, 1, 3]),
            "retry_delay_seconds": pick([0, 2, 15]) * pace,
            "retry_delay_from": "end",
            "retry_on": "any",
            "idempotent": self.random.random() < 0.8,
            "overlap": pick(["skip", "skip", "queue", "allow"]),
            "lock": pick([None, None, None, "shared"]),
            "catch_up_seconds": pick([0, 3600]) * pace,
            "notify_after_failures": pick([1, 1, 3]),
            "remind_after_seconds": pick([0, 300]) * pace,
            "flap_seconds": pick([0, 0, 120]) * pace,
            "grace_seconds": pick([45, 90, 3600]) * pace,
            "keep_runs": 10**6,
        }
        return job | pick([{}, {"url": "http://localhost/"}])

    def _behave(self, job, _):
        if self.calm_from is not None:
            return 0.1, 0
        if job in self.hanging:
            self.hanging.remove(job)
            return 10**9, 0
        seconds = self.random.choice([0, 0.01, 1, 1, 5, 12, LONGEST_SUCCESS_SECONDS]) * self.random.random() * self.pace
        return seconds, int(self.random.random() < (0.95 if job in self.broken else 0.1))

    def _break_job(self):
        self.broken ^= {self.random.choice(list(self.listed))}

    def _hang(self):
        """The job's next attempt, which may be one by hand."""
        job = self.random.choice([*self.jobs])
        self.hanging.add(job)
        if self.random.random() < 0.5:
            with suppress(Refused, Unavailable):
                self.stage.operate("run", job)

    def _at_a_bad_moment(self):
        """Within milliseconds of the next thing that the daemon does."""
        stage = self.stage
        last = stage.log[-1] if stage.log else None
        for _ in range(300):
            if stage.log and stage.log[-1] is not last:
                break
            stage.run(0.01 * self.pace)
        stage.run(self.random.choice([0, 0.001, 0.003, 0.03]))

    def _crash(self):
        self._at_a_bad_moment()
        self.stage.crash()
        if self.random.random() < 0.1:
            self.stage.unkillable_until = self.stage.loop.time() + 250 * self.pace
        self._come_back()

    def _restart(self):
        self.stage.stop(self.random.choice([0, 10]))
        self._come_back()

    def _come_back(self):
        stage = self.stage
        self.upsets.append(stage.loop.time())
        stage.run(self.random.choice([0, 1, 30, 200]) * self.pace)
        if self.random.random() < 0.1:
            self._move_clock()
        stage.start()

    def _reload(self):
        restless = self.random.choice([None, self._job(), self._job() | {"enabled": False}])
        self.listed = self.jobs | ({RESTLESS: restless} if restless else {})
        self.stage.reload(self.listed, **self.top)

    def _operate(self):
        verb, job = (
            self.random.choice(["pause", "resume", "run", "retry", "cancel", "ack"]),
            self.random.choice([*self.jobs]),
        )
        if verb == "retry":
            self.hurried.add(job)
        with suppress(Refused, Unavailable):
            self.stage.operate(verb, job, *([self.random.choice([20, 150]) * self.pace] if verb == "pause" else []))

    def _jump(self):
        self._move_clock()
        self.stage.run(3 * self.pace)

    def _move_clock(self):
        seconds = self.random.choice([5, 100, 4000, 40 * 86400, -5, -100, -100, -5 * 3600, -400 * 86400])
        self.set_backs += seconds < -3 * 3600
        self.backward_jumps += seconds < 0
        self.leaps += seconds > 7 * 86400
        self.upsets.append(self.stage.loop.time())
        if seconds > 0 and self.random.random() < 0.5:
            self.stage.suspend(seconds)
        else:
            self.stage.offset += seconds

    def _outage(self):
        self.random.choice([self.stage.mail, self.stage.hook]).state = self.random.choice(["up", "down"])

    def _full_disk(self):
        self.stage.disk_full = True
        self.stage.run(self.random.choice([1, 40]))
        self.upsets.append(self.stage.loop.time())
        self.stage.disk_full = False

    def _flaky_disk(self):
        self.stage.write_faults = self.random.choice([0, 0, 0.03])

    def _freeze(self):
        """The daemon freezes past its lease, another takes over, and then the first wakes up and writes."""
        stage, frozen = self.stage, self.stage.process
        self._at_a_bad_moment()
        frozen.frozen = True
        self.upsets.append(stage.loop.time())
        stage.start().run(self.random.uniform(60, 80) * self.pace)
        frozen.frozen = False
        stage.run(3).stop(process=frozen)
        self.upsets.append(stage.loop.time())
        stage.engine.roster.review()

    def _calm_down(self):
        stage = self.stage
        stage.write_faults, stage.mail.state, stage.hook.state = 0, "up", "up"
        self.calm_from = len(stage.starts)
        self.upsets.append(stage.loop.time())
        stage.offset += 3 * 3600  # past any time that the clock was set back from
        stage.run(900 * self.pace)
        self.ended = stage.now
        stage.stop(5)

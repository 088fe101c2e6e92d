"""One seeded history of crashes, restarts, reloads, pauses, clock jumps, failed writes and outages."""

import asyncio
from collections import defaultdict
from contextlib import suppress

from quzenixd.config.windows import Calendars
from quzenixd.core.model.runs import Attempt
from quzenixd.errors import NotFound, Refused, Unavailable
from quzenixd.text.formats import iso
from tests.sim import impatient
from tests.sim.outsiders import WATCHED, WRAPPED, Cron, Elsewhere
from tests.sim.watchman import BURST_SECONDS, HEARTBEAT_SECONDS, LONGEST_SUCCESS_SECONDS, Watchman

RESTLESS = "restless"  # the one job that reloads remove, disable and reschedule
ONCE = "once"
_PARENTS = {"child-0": "job-0", "child-1": "child-0", "child-2": WATCHED}
_BURST_JOBS = 8


class History:
    """`pace` stretches every time, so that a year has about as much in it as some days."""

    def __init__(self, stage, pace=1, nodes=1, loses_answers=False):
        """With `loses_answers`, some jobs are POSTs, requests fail in several ways, and pings are sent again."""
        self.loses_answers = loses_answers
        self.stage, self.random, self.pace = stage, stage.random, pace
        self.jobs = {f"job-{number}": self._job() for number in range(5)}
        burst = {"schedule": f"@every {BURST_SECONDS * pace}s", "url": "http://burst/", "lock": None}
        self.jobs |= {f"burst-{number}": self._job() | burst for number in range(_BURST_JOBS)}
        self.watched = self._alerting() | {"schedule": f"@every {60 * pace}s", "ping_key": "k" * 24}
        defaults = self._alerting()  # a wrapped command has no other way to get these
        self.wrapped = self._job() | defaults | {"overlap": "skip", "timeout_seconds": 30 * pace}
        self.wrapped.pop("url", None)
        self.wrapped.pop("method", None)
        self.restless = self._job()
        self.children = {name: self._child(parent) for name, parent in _PARENTS.items()}
        self.jobs["job-0"] |= self.random.choice([{}, {"catch_up": "all", "catch_up_seconds": 100 * pace}])
        for job in (self.jobs["job-0"], self.jobs["job-1"], self.children["child-0"], self.watched):
            job["skip_during"] = self.random.choice([[], ["often"]])
        self.one_offs = [round(stage.now + self.random.uniform(5, 1800) * pace) for _ in range(3)]
        self.once = self._job() | {"schedule": [f"@at {iso(instant)}" for instant in self.one_offs]}
        self.top = {"lock_timeout_seconds": 60 * pace, "max_concurrent_commands": self.random.choice([2, 256])}
        self.top["http_limits"] = {"retry_delay_seconds": [0, 10**9], "timeout_seconds": [0, 10**9]}
        self.top |= {"heartbeat_url": "http://watcher/", "heartbeat_seconds": HEARTBEAT_SECONDS * pace}
        self.top |= {"max_requests_per_host": 3, "web": {}, "defaults": defaults, "windows": {"often": self._window()}}
        self.top["windows"]["night"] = self._night()
        self.top |= {"channels": ("mail", "hook", "pager"), "quiet_mail": self.random.choice([[], ["night"]])}
        self.nodes = dict.fromkeys("abc"[:nodes])  # name → its daemon
        self._configs = {}  # by node, as read since the jobs last changed
        self.elsewhere, self.cron = Elsewhere(self), Cron(self, self.wrapped)
        self.broken, self.hanging = set(), set()
        self.upsets = []  # when a message may have been repeated, or the pace lost
        self.channel_troubles = defaultdict(list)  # by receiver, when one began or ended
        self.hurried = set()  # jobs whose waits an operator has cut short
        self.receipts = set()  # successes that a crash left on disk ahead of their decisions
        self.set_backs = self.backward_jumps = self.leaps = 0
        self.began = self.calm_from = self.ended = None
        self.ending = False
        stage.behaviour, stage.shared = self._behave, nodes > 1

    def play(self, seconds, favoured=()):
        """`favoured` names the kinds of upset that most are to be of."""
        stage = self.stage
        self.began = stage.now
        for node in self.nodes:
            self._start(node)
        stage.run(1)
        Watchman(stage, self.jobs | {WATCHED: self.watched}, self.pace)
        elsewhere, cron = stage.loop.create_task(self.elsewhere.run()), stage.loop.create_task(self.cron.run())
        upsets = [self._crash] * 4 + [self._break_job] * 6 + [self._operate] * 4 + [self._reload, self._restart]
        upsets += [self._outage, self._full_disk, self._flaky_disk, self._freeze, self._hang, self._crash_in_a_burst]
        upsets += [self._rerun] * 2 + [self._hurry_a_chain] * 3 + [self._doubtful_commit] * 2 + [self._outage]
        if not stage.shared:  # nodes go by the database's clock
            upsets.append(self._jump)
        upsets += [getattr(self, f"_{name}") for name in favoured] * 40
        while stage.loop.time() < seconds:
            stage.run(self.random.expovariate(1 / 25) * self.pace)
            stage.process = self.random.choice([*self.nodes.values()])
            self.random.choice(upsets)()
            assert not stage.violations, stage.violations[0]
        self._calm_down()
        self.ending = True
        stage.wait(cron)
        assert elsewhere.cancel(), elsewhere.exception()
        stage.wait(asyncio.wait([elsewhere]))
        self.ended = stage.now
        for process in self.nodes.values():
            stage.stop(5, process)

    def _listed(self):
        steady = self.jobs | self.children | {WATCHED: self.watched, ONCE: self.once}
        return steady | ({RESTLESS: self.restless} if self.restless else {})

    def _child(self, parent):
        return self._job() | {
            "schedule": None,
            "after": parent,
            "overlap": self.random.choice([None, None, "skip", "allow"]),
        }

    def _night(self):
        if self.pace > 1:
            return {"from": "20:00", "to": "08:00"}
        return [
            {"from": f"{hour}:{minute:02}", "to": f"{hour}:{minute + 6:02}"}
            for hour in range(24)
            for minute in (5, 20, 45)
        ]

    def _window(self):
        if self.pace > 1:
            return [{"from": "22:00", "to": "02:30"}, {"days": "sun"}]
        return [{"from": f"{hour}:{tens}3:00", "to": f"{hour}:{tens}4:30"} for hour in range(24) for tens in range(6)]

    def _start(self, node):
        if node not in self._configs:
            self._configs[node] = self.stage.configure(self._listed(), node=node, **self.top).config
        self.stage.config = self._configs[node]
        self.nodes[node] = self.stage.start().process

    def _job(self):
        pick, pace = self.random.choice, self.pace
        by_cron_line = pace == 1 and self.random.random() < 0.2
        job = {
            "schedule": "* * * * *" if by_cron_line else f"@every {pick([7, 20, 60]) * pace}s",
            "timeout_seconds": pick([30, 30, 400]) * pace,
            "max_retries": pick([0, 1, 3]),
            "retry_delay_seconds": pick([0, 2, 15]) * pace,
            "retry_delay_from": "end",
            "retry_on": "any",
            "idempotent": self.random.random() < 0.8,
            "overlap": pick(["skip", "skip", "queue", "allow"]),
            "lock": pick([None, None, None, "shared"]),
            "catch_up_seconds": pick([0, 3600]) * pace,
        }
        request = {"url": "http://localhost/"}
        if self.loses_answers and self.random.random() < 0.6:
            request |= {"method": "POST", "idempotent": pick([None, None, job["idempotent"]])}
        return job | self._alerting() | pick([{}, request])

    def _alerting(self):
        pick, pace = self.random.choice, self.pace
        return {
            "notify_after_failures": pick([1, 1, 3]),
            "remind_after_seconds": pick([0, 300]) * pace,
            "flap_seconds": pick([0, 0, 120]) * pace,
            "grace_seconds": pick([45, 90, 3600]) * pace,
            "quiet_during": pick([[], [], ["night"]]),
            "escalate": pick([[], {"after_seconds": pick([30, 200]) * pace, "notify": "pager"}]),
            "notify": ["mail", "hook"],
            "keep_runs": 10**6,
        }

    def _behave(self, job, _):
        if self.calm_from is not None:
            return 0.1, 0
        if job in self.hanging:
            self.hanging.remove(job)
            return 10**9, 0
        longest = (
            0.02
            if job.startswith("burst")
            else self.random.choice([0, 0.01, 1, 1, 5, 12, LONGEST_SUCCESS_SECONDS]) * self.pace
        )
        fails = self.random.random() < (0.95 if job in self.broken else 0.1)
        result = int(fails)
        if fails and self.loses_answers and job in self.stage.config.jobs and self.stage.config.jobs[job].host:
            status = self.random.choice([None, 500, 503, 504])
            result = Attempt("http_status", status=status) if status else Attempt("connection")
        return longest * self.random.random(), result

    def _any_job(self):
        return self.random.choice(
            [*(name for name in self.jobs if name.startswith("job")), *self.children, "burst-0", WATCHED, WRAPPED]
        )

    def _break_job(self):
        self.broken ^= {self.random.choice([self._any_job()] * 8 + [RESTLESS])}

    def _hang(self):
        """The job's next attempt, which may be one by hand."""
        job = self._any_job()
        self.hanging.add(job)
        if self.random.random() < 0.5:
            with suppress(Refused, NotFound, Unavailable):
                self.stage.ask("run", job)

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
        self.stage.crash(with_holder=self.random.random() < 0.4)
        if self.random.random() < 0.1:
            self.stage.unkillable_until = self.stage.loop.time() + 250 * self.pace
        self._come_back()

    def _crash_in_a_burst(self):
        stage = self.stage
        stage.run(-stage.now % (BURST_SECONDS * self.pace) + self.random.uniform(0.01, 0.04))
        stage.crash(with_holder=False)
        sql = "SELECT run, number FROM attempts JOIN runs ON seq = run WHERE open AND state = 'running' AND number = attempt"
        self.receipts.update(map(tuple, stage.query(sql)))
        self._come_back()

    def _crash_after_a_parent(self):
        """Between the commit of its result and that of its child's run, if a parent is running."""
        stage, now = self.stage, self.stage.loop.time()
        if ends := [seen.over_at for seen in stage.active if seen.job in _PARENTS.values() and seen.over_at > now]:
            stage.run(min(ends) - now + self.random.uniform(2, 3.5) * stage.disk_seconds)
            stage.crash(with_holder=False)
            self._come_back()

    def _restart(self):
        self.stage.stop(self.random.choice([0, 10]), leaving=self.random.random() < 0.5)
        self._come_back()

    def _come_back(self):
        stage, node = self.stage, self.stage.process.node
        self.upsets.append(stage.loop.time())
        stage.run(self.random.choice([0, 1, 30, 200]) * self.pace)
        if self.random.random() < 0.1 and not stage.shared:
            self._move_clock()
        self._start(node)

    def _reload(self):
        """Of one node, so that their configs come to differ."""
        self.restless = self.random.choice([None, self._job(), self._job() | {"enabled": False}, self._child("job-0")])
        self._configs.clear()
        self.stage.reload(self._listed(), node=self.stage.process.node, **self.top)

    def _operate(self):
        verb, job = self.random.choice(["pause", "resume", "run", "start", "retry", "cancel", "ack"]), self._any_job()
        given = {"for_": f"{self.random.choice([20, 150]) * self.pace}s"} if verb == "pause" else {}
        if verb == "cancel" and self.random.random() < 0.3 and self._runs_in_this_daemon(job):
            given = {"force": "true"}
        if verb in ("start", "retry"):
            self.hurried.add(job)
        with suppress(Refused, NotFound, Unavailable):
            self.stage.ask(verb, job, **given)

    def _rerun(self):
        job, stage = self.random.choice(["job-0", "job-0", self._any_job()]), self.stage
        given = {"from_": iso(stage.now - 100 * self.pace), "all": str(self.random.random() < 0.3)}
        if self.random.random() < 0.2 and stage.starts:
            job, given = stage.starts[-1].job, {"at": iso(stage.starts[-1].slot)}
            self.hurried.add(job)
        with suppress(Refused, NotFound, Unavailable):
            stage.ask("rerun", job, **given)

    def _hurry_a_chain(self):
        child = self.random.choice(list(_PARENTS))
        earlier = self.stage.config.above(child)
        self.hurried.add(child)
        self.random.choice([impatient.retry_twice, impatient.rerun_latest_slot])(self.stage, child, earlier)

    def _runs_in_this_daemon(self, job):
        """Only then does `cancel --force` end it before another run can start."""
        mine = {(seen.run.id, seen.run.attempt) for seen in self.stage.engine.runner.attempts.values()}
        return all((seen.run_id, seen.attempt) in mine for seen in self.stage.active if seen.job == job)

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
        receiver = self.random.choice([self.stage.mail, self.stage.hook, self.stage.pager])
        choices = {
            "state": ["up", "down"],
            "refused_job": [None, self._any_job()],
            "stuck_job": [None, self._any_job()],
            "put_off": [None, "on-call"],
        }
        trouble = self.random.choice(list(choices))
        setattr(receiver, trouble, self.random.choice(choices[trouble]))
        self.channel_troubles[receiver].append(self.stage.loop.time())

    def _full_disk(self):
        self.stage.disk_full = True
        self.stage.run(self.random.choice([1, 40]))
        self.upsets.append(self.stage.loop.time())
        self.stage.disk_full = False

    def _flaky_disk(self):
        self.stage.write_faults = self.random.choice([0, 0, 0.03])

    def _doubtful_commit(self):
        """A flaky disk alone seldom hits the commit of a start."""
        self.stage.next_commit_fails = "took effect"

    def _freeze(self):
        """The daemon freezes past its lease, another takes over, and then the first wakes up and writes."""
        stage, frozen = self.stage, self.stage.process
        self._at_a_bad_moment()
        frozen.frozen = True
        # Only here can a second daemon share a state folder with a first. A result that is not on record yet goes too.
        for seen in (*stage.active, *stage.reports.values()):
            seen.held &= stage.shared
        self.upsets.append(stage.loop.time())
        if not stage.shared:
            frozen.engine.runner._actions.is_replaced = True  # also for the seconds after it wakes
            self._start(frozen.node)
        stage.run(self.random.uniform(60, 80) * self.pace)
        frozen.frozen = False
        stage.run(3)
        if not stage.shared:
            stage.stop(process=frozen).engine.config_sync.review()
        self.upsets.append(stage.loop.time())

    def _calm_down(self):
        stage = self.stage
        stage.write_faults = 0
        for receiver in (stage.mail, stage.hook, stage.pager):
            receiver.state = "up"
            receiver.refused_job = receiver.stuck_job = receiver.put_off = None
        self.broken.clear()
        self.calm_from = len(stage.starts)
        self.upsets.append(stage.loop.time())
        stage.run(5)  # a daemon that has just started may not have looked at the clock yet
        if not stage.shared:
            stage.offset += 3 * 3600  # past any time that the clock was set back from
            self.upsets.append(stage.loop.time())
        stage.run(100 * self.pace)
        stage.engine.reconfigure(stage.engine.config)  # or what was refused could wait for another hour
        stage.run(800 * self.pace)
        night = Calendars(stage.config.windows).of(("night",))
        stage.run(night.end(stage.now) - stage.now + 30)

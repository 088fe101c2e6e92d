"""Groups the processes into tries: the attempts that one start of a job for one slot has led to."""

from dataclasses import dataclass, field
from math import inf

from tests.oracle.diary import ELSEWHERE, WRAPPED
from tests.oracle.times import listed

_TRANSIENT = (75, 408, 425, 429, 502, 503, 504, "timeout", "connection", "dns", "interrupted")
_LONGEST_WAIT_SECONDS = 3600
_COMMIT_SECONDS = 0.01


@dataclass(eq=False)
class Try:
    job: object
    processes: list
    slot: float
    kind: str = "slot"  # or the verb that it comes from. A step that follows a rerun is a rerun
    command: object = None
    parent: "Try | None" = None  # whose success it follows
    may_be_a_rerun: bool = False  # its parent succeeded both by itself and in a rerun, so nobody outside can say
    chosen: dict = field(default_factory=dict)  # its values that are not the defaults
    given_up: float = inf  # when its condition's final "not now" ended its retries
    known: float = inf  # when the last result could reach a daemon
    over: float = inf  # when the job was no longer busy with it, at the latest

    @property
    def began(self):
        return self.processes[0].began

    @property
    def asked(self):
        return min(self.began, self.command.at) if self.command else self.began

    @property
    def last(self):
        return self.processes[-1]

    @property
    def counts(self):
        return self.stands_for_slot and self.kind != "rerun"

    @property
    def stands_for_slot(self):
        return self.kind != "run" and not self.chosen

    @property
    def only_finishes(self):
        """It repeats a clean-up or accepts a file, and so does none of the job's work."""
        return self.processes[0].does in ("cleanup", "accept")

    @property
    def surely_counts(self):
        return self.counts and not self.may_be_a_rerun

    @property
    def succeeded(self):
        return self.is_success(self.last)

    @property
    def surely_succeeded(self):
        return self.succeeded and not self.last.unwatched

    @property
    def cancelled(self):
        """A cancel excuses the work, and not a clean-up that fails."""
        is_unclean = any(each.outcome in ("exit_code", "timeout") for each in self.last.cleanups[-1:])
        is_unclean &= not self.last.unwatched and self.known >= self.over
        return not (self.succeeded or is_unclean) and bool(self.job.typed("cancel", self.began, self.over))

    @property
    def may_go_on(self):
        return self.may_be_retried(self.last) and self.given_up == inf

    def did_its_work(self, process):
        least = self.job.known_at(process.began)["min_duration_seconds"] or 0
        is_timed = process.node != ELSEWHERE and process.does == "work"
        return process.outcome == "success" and (process.seconds >= least or not is_timed)

    def is_success(self, process):
        if process.cleanups:
            return self.did_its_work(process) and process.cleanups[-1].outcome == "success"
        owes_one = process.does == "work" and all(self.job.values("finally", process.began - 1, process.began))
        return self.did_its_work(process) and not owes_one

    def may_be_retried(self, process):
        """By any definition that the job has had since."""
        if self.kind == "run" or process.node == ELSEWHERE or process.outcome == "cancelled":
            return False
        if process.does == "accept" or (process.does == "cleanup" and process.outcome == "success"):
            return False
        failures = {"interrupted"} if process.unwatched else set()
        if not self.did_its_work(process):
            failures |= {process.code, "too_fast" if process.outcome == "success" else process.outcome}
        since = self.slot - 1 if process.job == WRAPPED else process.began  # `wrap` reads the config once
        return any(_allows_a_retry(each, process, failures) for each in self.job.between(since))

    def longest_wait(self, process):
        def wait(settings):
            growth = {"linear": process.attempt, "exponential": 2 ** (process.attempt - 1)}.get(settings["backoff"], 1)
            seconds = settings["retry_delay_seconds"] * growth * (1 + (settings["jitter"] or 0))
            return min(seconds, settings["max_retry_delay_seconds"] or _LONGEST_WAIT_SECONDS)

        return max(map(wait, self.job.between(process.began)))


def find(jobs, diary):
    """Fills each job's `tries`, in the order in which they began."""
    by_run = {}
    for process in diary.processes:
        if process.run in by_run:
            by_run[process.run].processes.append(process)
            continue
        job = jobs[process.job]
        each = by_run[process.run] = Try(job, [process], _slot(process, diary))
        _explain(each, jobs)
        job.tries.append(each)
    for each in by_run.values():
        each.known = known(each.last, each.job, diary)
        waits = [wait for wait in each.job.waits if wait.run == each.last.run and wait.attempt > each.last.attempt]
        each.given_up = min((wait.given_up for wait in waits), default=inf)
        each.known = each.known if each.given_up == inf else each.given_up
        each.over = _over(each)


def known(process, job, diary):
    """A result waits for its own node. With several, the others give up on that node after the lease."""
    if process.job == WRAPPED:
        later_calls = [call.at for call in diary.calls if call.at > process.ended]
        by_a_daemon = diary.up["a"].after(process.ended)
        return min([by_a_daemon, *later_calls]) if process.unwatched else process.ended
    if process.node == ELSEWHERE:
        return process.ended
    at_home = diary.up[process.node].after(process.ended, _COMMIT_SECONDS)
    if len(diary.nodes) == 1:
        return at_home
    lease = job.known_at(process.began).document.get("lock_timeout_seconds", 900)
    return min(at_home, *(diary.up[node].after(process.ended, lease) for node in diary.nodes))


def _allows_a_retry(settings, process, failures):
    if settings["idempotent"] is False or process.attempt > settings["max_retries"] or not failures:
        return False
    fate_is_unknown = process.outcome in ("timeout", "interrupted") or process.code == 504
    if fate_is_unknown and settings["method"] in ("POST", "PATCH") and not settings["idempotent"]:
        return False
    wanted = set(listed(settings["retry_on"]))
    return "any" in wanted or bool(failures & (wanted | set(_TRANSIENT if "transient" in wanted else ())))


def _slot(process, diary):
    """A slot can go by another time: that of a ping which came late, or one from the correction of a wrong clock on."""
    first = next(each for each in diary.processes if each.key == process.key)
    if abs(process.slot - diary.corrected) < 1 or first.slot < diary.corrected <= process.slot:
        return first.slot
    for ping in diary.processes:
        if ping.node == ELSEWHERE and abs(diary.true_time(ping.wall) - process.slot) < 1:
            return ping.slot
    return process.slot


def _explain(new, jobs):
    """The latest cause is the one."""
    job, process = new.job, new.last
    for settings in reversed(job.between(new.slot, process.began)):
        if parent := jobs.parent(settings):
            handed = [each for each in parent.tries if same(each.slot, new.slot) and each.kind != "run"]
            handed = [each for each in handed if each.last.ended <= process.began]
            new.parent = new.parent or next((each for each in reversed(handed) if each.succeeded), None)
    new.chosen = new.parent.chosen if new.parent else {}
    for command in job.commands:
        if command.answer.get("run_id") == process.run and command.at <= process.began:
            new.kind, new.command = command.verb, command
            new.chosen = new.chosen | jobs.other_values(job, command)
            return
    if new.chosen:
        return
    used = [each.command for each in job.tries if same(each.slot, new.slot)]
    since = new.parent.last.ended if new.parent else -inf
    reruns = [each for each in job.typed("rerun", since, process.began) if each not in used and lists(each, new, jobs)]
    if reruns:
        new.kind, new.command = "rerun", reruns[-1]
    elif new.parent and not new.parent.surely_counts:
        counted = [
            each for each in new.parent.job.tries if same(each.slot, new.slot) and each.counts and each.succeeded
        ]
        followed = [each.began for each in job.tries if same(each.slot, new.slot)]
        new.may_be_a_rerun = any(each.last.ended > max(followed, default=-inf) for each in counted)
        new.kind = "slot" if new.may_be_a_rerun else "rerun"


def lists(command, which, jobs):
    """Whether the answer of a `rerun` has the slot of that try."""
    return any(abs(slot - which.last.slot) < 1 for slot in jobs.diary.slots_in(command))


def same(slot, other):
    return abs(slot - other) < 0.01


def _over(each):
    """A retry that may be waiting keeps the job busy until something shows that it is not."""
    job, ended = each.job, each.last.ended
    if not each.may_go_on:
        return each.known
    signs = [command.at for command in job.typed("cancel", ended)]
    signs.append((~job.enabled()).after(ended))
    if "allow" not in job.values("overlap", each.began):
        signs += [other.began for other in job.tries if other.began > ended and other.kind != "run"]
    return max(each.known, min(signs))

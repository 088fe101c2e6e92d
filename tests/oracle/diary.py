"""All that an outsider sees of a history.

Its times are those of a true clock that never goes back. A field named `wall` has what the machine's clock showed.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from math import inf

from tests.oracle.spans import Spans

WRAPPED = "wrapped"  # the name that cron gives to `wrap`
HEARTBEAT_URL = "http://localhost/heartbeat"
CLEANUP_FAILURE = 9  # the exit code, which nothing else has
ELSEWHERE = "elsewhere"  # where a watched job runs


def clock(instant):
    if instant == inf:
        return "never"
    return datetime.fromtimestamp(instant, UTC).strftime("%a %H:%M:%S")


@dataclass
class Version:
    """A config, from when it took effect."""

    at: float
    wall: float
    text: str


@dataclass(eq=False)
class Question:
    """One start of an `only_if`."""

    job: str
    run: str
    attempt: int  # that it is asked for
    slot: float
    began: float
    ended: float
    answer: str  # yes, no, broken, or none if it was cut off
    heard: float = inf  # when the answer was taken
    heard_wall: float = inf

    def __str__(self):
        what = f"{self.job} is asked: slot {clock(self.slot)}, attempt {self.attempt}"
        return f"{what} -> {self.answer}, heard at {clock(self.heard)}"


@dataclass(eq=False)
class Cleanup:
    """One start of a `finally`."""

    job: str
    node: str
    began: float
    ended: float
    outcome: str
    unwatched: bool = False  # its holder was killed

    def __str__(self):
        doubt = ", unwatched" if self.unwatched else ""
        return f"{self.job} cleans up on {self.node} -> {self.outcome} at {clock(self.ended)}{doubt}"


@dataclass(eq=False)
class Process:
    """One attempt. It has ended only once its clean-up has, while `seconds` and `outcome` are the action's."""

    job: str
    run: str  # the id that a verb answers with
    attempt: int
    key: str
    slot: float
    node: str
    began: float
    wall: float
    ended: float
    seconds: float
    outcome: str
    code: int | None  # its exit code or its HTTP status
    unwatched: bool = False  # whatever would have learnt its result was killed
    orphaned: float = inf  # when the process that started it went
    does: str = "work"  # or it is only a broken "condition", a "cleanup" or an "accept"
    cleanups: list = field(default_factory=list)
    late_cleanups: list = field(default_factory=list)  # after its run had ended, since its node was gone
    values: dict = field(default_factory=dict)
    warning: bool = False
    size: int | None = None  # of its file
    normal_size: int | None = None  # that this was compared with

    def __str__(self):
        what = f"{self.job} starts on {self.node}: slot {clock(self.slot)}, key {self.key[:4]}, attempt {self.attempt}"
        doubt = ", unwatched" if self.unwatched else ""
        extras = [self.does * (self.does != "work"), self.values, self.size and f"{self.size} of {self.normal_size} B"]
        what += "".join(f", {each}" for each in extras if each)
        return f"{what} -> {self.outcome} {self.code or ''} at {clock(self.ended)}{doubt}"


@dataclass(eq=False)
class Command:
    at: float
    wall: float
    verb: str
    job: str | None
    given: dict
    answer: dict | None  # None if it was refused
    words: str

    @property
    def forced(self):
        return "true" in (self.given.get("force"), self.given.get("all"))

    @property
    def starts(self):
        return self.verb in ("run", "start", "retry", "rerun")

    @property
    def values(self):
        return {name.removeprefix("set."): value for name, value in self.given.items() if name.startswith("set.")}

    def __str__(self):
        options = "".join(f" --{name} {value}" for name, value in self.given.items())
        return f"$ {self.verb} {self.job or '--all'}{options} -> {'' if self.answer else 'REFUSED '}{self.words}"


@dataclass(eq=False)
class Message:
    """One alert, as one channel got it."""

    at: float
    wall: float
    channel: str
    id: str
    event: str
    job: str | None
    incident: str | None
    raised: float
    title: str
    text: str

    def __str__(self):
        about = self.title if self.job else f"{self.title} | {' '.join(self.text.split())[:200]}"
        return f"{self.channel} gets {self.event} [{(self.incident or '')[:4]}] of {clock(self.raised)}: {about}"


@dataclass(eq=False)
class Call:
    """One call of `wrap`."""

    at: float
    wall: float
    ended: float = inf
    code: int | None = None  # None if it was killed

    def __str__(self):
        return f"cron calls wrap -> exit {self.code} at {clock(self.ended)}"


@dataclass
class Diary:
    began: float
    ended: float = inf
    nodes: tuple = ()  # none, if there is only `wrap`
    ahead: float = 0  # how wrong the machine's clock was at first
    corrected: float = -inf
    news_seconds: float = 0  # how long a node may take to learn what another has done
    versions: list = field(default_factory=list)
    processes: list = field(default_factory=list)
    questions: list = field(default_factory=list)
    commands: list = field(default_factory=list)
    messages: list = field(default_factory=list)
    calls: list = field(default_factory=list)
    pings: list = field(default_factory=list)  # (at, URL, whether it was answered)
    refusals: list = field(default_factory=list)  # (at, channel) for each message that a channel did not take
    cuts: list = field(default_factory=list)  # when a process was stopped or killed, or lost its database
    emptied: list = field(default_factory=list)  # (at, job) for each file that something else emptied
    leaps: Spans = field(default_factory=Spans)  # the time that the machine slept through, or its clock jumped over
    behind: Spans = field(default_factory=Spans)  # while a clock that was set back shows times again
    set_back: list = field(default_factory=list)  # (at, seconds) for each time that it was
    up: dict = field(default_factory=lambda: defaultdict(Spans))  # by node, when its daemon could work
    down: dict = field(default_factory=lambda: defaultdict(Spans))  # by channel, and "pings" for their server
    notes: list = field(default_factory=list)  # (at, text), only for the timeline

    def any_up(self):
        return Spans(stretch for node in self.nodes for stretch in self.up[node])

    def all_up(self):
        return ~Spans(stretch for node in self.nodes for stretch in ~self.up[node])

    def true_time(self, wall):
        """Of a time that the product names. No history is as long as a wrong clock is ahead."""
        return wall - self.ahead if self.ahead and wall > self.began + self.ahead / 2 else wall

    def slots_in(self, rerun):
        return [self.true_time(datetime.fromisoformat(slot).timestamp()) for slot in rerun.answer["slots"]]

    def timeline(self):
        lines = [*self.notes, *((each.began, each) for each in (*self.processes, *self.questions))]
        lines += [(each.began, each) for one in self.processes for each in (*one.cleanups, *one.late_cleanups)]
        lines += [(each.at, each) for each in (*self.commands, *self.messages, *self.calls)]
        story = [f"{clock(at)}  {what}" for at, what in sorted(lines, key=lambda line: line[0])]
        return "\n".join([self.versions[0].text, *story])

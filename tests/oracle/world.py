"""The virtual machine with an outsider beside it, who writes the diary."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from math import inf

import msgspec
import yaml

from quzenixd.alerts.channels.channel import Channel
from quzenixd.cli import wrapped_run
from quzenixd.config.load import load
from quzenixd.config.sources import Sources
from quzenixd.errors import NotFound, Refused, Unavailable, Undelivered, UsageError
from quzenixd.scheduler.environment import Role
from quzenixd.scheduler.monitoring import duty
from quzenixd.service.request import VerbRequest
from quzenixd.service.verbs import Service
from tests.oracle import aliases, steps, templates
from tests.oracle.diary import ELSEWHERE, WRAPPED, Call, Command, Diary, Message, Process, Version, clock
from tests.oracle.generators import BEGINNING
from tests.oracle.spans import Spans
from tests.sim.stage import Stage

_CRAWL = 0.001  # the pace of the diary's time while a clock that was set back catches up
_MOST_TURNS = 20_000  # of the event loop in one minute. A busy minute takes about a thousand


@dataclass(frozen=True, kw_only=True)
class Listener(Channel):
    """It stands in for a channel of any type."""

    world: object
    name: str
    real: Channel

    @property
    def address(self):
        return self.name

    @property
    def audience(self):
        return self.real.audience

    async def send(self, message):
        await asyncio.sleep(0.02)
        self.world.receive(self.name, message)


class _Log:
    """It notes when each alert was raised, since `raised_at` is ambiguous once the clock has been set back."""

    def __init__(self, world):
        self._world, self.raised = world, {}

    def append(self, entry):
        if entry["event"] == "alert_raised":
            self.raised.setdefault(entry["alert_id"], self._world.at)


class World(Stage):
    def __init__(self, folder, seed, nodes, ahead=0):
        super().__init__(folder, seed)
        self.diary = Diary(BEGINNING, nodes=nodes, ahead=ahead, corrected=inf if ahead else -inf)
        self.offset, self.shared, self.longest_sleep = BEGINNING + ahead, len(nodes) > 1, 120
        self.diary.news_seconds = duty.IN_COMPANY_SECONDS * self.shared
        self.daemons, self.document = {}, None
        self._reused = {}  # from such a name to the one that its job was given
        self._suffix = ""  # of each channel's present name
        self._settings = [(0, BEGINNING, BEGINNING)]  # the loop's time, the diary's, and the clock's at loop time 0
        self.cuts = []  # the loop's time, the process, and whether its holder went too
        self._minute, self._turns = 0, 0
        self._pass_time, self.loop.pass_time = self.loop.pass_time, self._count_turn
        self.log = _Log(self)

    @property
    def at(self):
        return self.diary_time(self.loop.time())

    @property
    def is_behind(self):
        return self.diary.true_time(self.now) < self.at - 0.001

    @property
    def jobs(self):
        return templates.expanded(self.document["jobs"])

    def diary_time(self, loop_time):
        since, then, offset = next(each for each in reversed(self._settings) if each[0] <= loop_time)
        return max(loop_time + offset, then + (loop_time - since) * _CRAWL)

    def note(self, text):
        self.diary.notes.append((self.at, text))

    def note_start(self, seen, job):
        self.active = [*(other for other in self.active if other.over_at > self.loop.time()), seen]
        self.starts.append(seen)

    def check_memory(self, process, connection):
        """An outsider cannot."""

    def _count_turn(self, seconds):
        """A process that spins would make a history take hours, so it fails it."""
        minute = self.loop.time() // 60
        self._minute, self._turns = minute, self._turns + 1 if minute == self._minute else 0
        if self._turns == _MOST_TURNS:
            raise AssertionError(f"{self.finish().timeline()}\n\na busy loop at {clock(self.at)}")
        self._pass_time(seconds)

    # The config.

    def read(self, document):
        """Raises BadConfig."""
        config = load(Sources.of_text(_text(aliases.with_suffix(document, self._suffix)))).config
        shared = [each.name for each in fields(Channel)]
        channels = {
            name: Listener(
                world=self,
                name=name.removesuffix(self._suffix),
                real=real,
                **{each: getattr(real, each) for each in shared},
            )
            for name, real in config.channels.items()
        }
        return replace(config, channels=channels, peers={})  # a peer would be asked over a real network

    def deploy(self, document, nodes=None):
        """To every node, one after the other. Only a rename may go to fewer. Raises BadConfig."""
        config = self.read(document)
        self.document, self.config = document, config
        self.diary.versions.append(Version(self.at, self.now, _text(document)))
        for node in nodes or list(self.daemons):
            self.daemons[node].engine.reconfigure(replace(config, node=node))
            self.run(0.5)

    def reuse_name(self, document, name, node):
        """On that node, a watched job with a long grace gets the former name. It shows nothing, so the diary omits it."""
        idle = {"ping_key": "w" * 24, "schedule": "@every 10m", "grace_seconds": 86400, "notify": []}
        web = {"listen": "127.0.0.1:8000", "token": "t" * 24}
        config = self.read(document | {"web": web, "jobs": document["jobs"] | {name: idle}})
        self._reused[name] = next(reversed(document["jobs"]))
        self.note(f"{node} alone gets a new job by the name of {name}")
        self.daemons[node].engine.reconfigure(replace(config, node=node))
        self.run(0.5)

    def rename_channels(self):
        """It takes effect with the next config."""
        self._suffix += "x"
        self.note(f"the channels' names now end in {self._suffix}")

    # Daemons.

    def start_daemon(self, node):
        self.note(f"the daemon of {node} starts")
        self._mark(self.diary.up, node, True)
        self.config = replace(self.config, node=node)
        self.daemons[node] = self.start().process

    def end_daemon(self, node, how):
        self.note(f"the daemon of {node} {how}")
        daemon = self.daemons.pop(node)
        self._mark(self.diary.up, node, False)
        self._cut(daemon, loses_results=how == "is killed with its holder")
        if how.startswith("is killed"):
            self.crash(daemon, with_holder=how == "is killed with its holder")
        else:
            self.stop(self.config.shutdown_grace_seconds, daemon, leaving=how == "leaves")

    def fill_disk(self, seconds):
        self.note(f"the disk is full for {seconds} s")
        self._while_nothing_works(lambda: self._run_with_a_full_disk(seconds))

    def _run_with_a_full_disk(self, seconds):
        self.disk_full = True
        self.run(seconds)
        self.disk_full = False

    def empty_file(self, job):
        self.note(f"the file of {job} is emptied")
        self.emptied.add(job)
        self.diary.emptied.append((self.at, job))

    # The clock.

    def move_clock(self, seconds, *, asleep=False):
        self.note(f"the machine sleeps for {seconds} s" if asleep else f"the clock moves by {seconds} s")

        def move():
            then = self.at
            self.offset += seconds
            self.suspended += seconds if asleep else 0
            self._settings.append((self.loop.time(), then, self.diary.true_time(self.now) - self.loop.time()))
            self.diary.set_back += [(then, -seconds)] * (seconds < 0)
            self.diary.leaps |= Spans([(then, self.at)])
            self.diary.behind |= Spans([(then, then + (then - self.diary.true_time(self.now)) * _CRAWL * 1.01)])

        self._while_nothing_works(move)
        self.loop.ring_bells()  # a real process sees a jump within seconds
        self.run(0.5)

    def correct_clock(self):
        self.diary.corrected = self.at
        self.diary.behind |= Spans([(self.at, self.at + 1)])  # until the record is corrected too
        self.move_clock(-self.diary.ahead)

    def _while_nothing_works(self, wait):
        self.diary.cuts.append(self.at)
        for node in self.daemons:
            self._mark(self.diary.up, node, False)
        wait()
        for node in self.daemons:
            self._mark(self.diary.up, node, True)

    # Those who are told.

    def switch(self, name, *, down):
        """A channel, or "pings" for the server of the heartbeat and the pings."""
        self.note(f"{name} is {'down' if down else 'up'}")
        self._mark(self.diary.down, name, down)
        if name == "pings":
            self.ping_error = "HTTP 404" if down else None

    def receive(self, channel, message):
        if self.at in self.diary.down[channel]:
            self.diary.refusals.append((self.at, channel))
            raise Undelivered("HTTP 401")
        for alert in message.alerts:
            raised = self.log.raised.get(alert.id, self.diary.true_time(alert.raised_at))
            what = (alert.id, alert.event, alert.job, alert.incident, raised)
            self.diary.messages.append(Message(self.at, self.now, channel, *what, alert.title, alert.text))

    # Those who call.

    def type(self, verb, job=None, **given):
        """At a node whose daemon is running, if there is one."""
        given, job = {name.rstrip("_"): text for name, text in given.items()}, self._as_known(job)
        command = Command(self.at, self.now, verb, job, given, None, "")
        self.diary.commands.append(command)
        try:
            answer = self.wait(self._call(verb, VerbRequest(job, given, "ada")))
        except (Refused, NotFound, UsageError) as refusal:
            command.words = str(refusal)
        else:
            command.answer = msgspec.to_builtins(answer)
            command.words = command.answer["message"]
        self.run(0.5)
        return command

    def type_for_many(self, verb, **given):
        """The diary gets a command for each job that the answer names."""
        at, wall, given = self.at, self.now, {name.rstrip("_"): text for name, text in given.items()}
        if "jobs" in given:
            given["jobs"] = " ".join(map(self._as_known, given["jobs"].split()))
        with suppress(Refused, NotFound, UsageError):
            answer = msgspec.to_builtins(self.wait(self._call(verb, VerbRequest(None, given, "ada"))))
            for each in answer["results"]:
                self.diary.commands.append(Command(at, wall, verb, each["job"], given, each["answer"], each["message"]))
        self.run(0.5)

    def _as_known(self, job):
        """The operator no longer types a former name that another job has had since."""
        while job in self._reused:
            job = self._reused[job]
        return job

    async def _call(self, verb, request):
        if self.daemons:
            self.process = self.random.choice(list(self.daemons.values()))
            return await Service(self.source, self.engine).call(verb, request)
        self.process = self.new_process(self.config, Role())
        try:
            await self.engine.start()
            return await Service(self.source, self.engine).call(verb, request)
        finally:
            await self.engine.stop(0)
            await self.kill(self.process)

    async def report(self, job, slot, exit_code):
        """A watched job has ended. With no daemon, nobody hears of it."""
        if self.daemons and not self.disk_full:
            self.process = self.random.choice(list(self.daemons.values()))
            at, wall, run = self.at, self.now, f"{self.draw_id():x}"
            await self.send_ping(job, exit_code)
            result = (0, "exit_code" if exit_code else "success", exit_code)
            self.diary.processes.append(Process(job, run, 1, run, slot, ELSEWHERE, at, wall, at, *result))

    async def wrap(self, killed_after=None):
        job = wrapped_run._job(self.config, WRAPPED, ("work",), {})
        config = replace(self.config, jobs={**self.config.jobs, WRAPPED: job}, node="a")
        call, seen = wrapped_run.Call(job), Call(self.at, self.now)
        self.diary.calls.append(seen)
        role = Role(recovers=frozenset([WRAPPED]), sends_backlog=True, on_commit=call.observe)
        process = self.new_process(config, role)
        with suppress(TimeoutError, Unavailable):
            async with asyncio.timeout(killed_after):
                await process.engine.start()
                code = await call.run(process.engine, readdress=not self.daemons)
                await process.engine.stop(0)
                seen.code = code
        seen.ended = self.at
        if seen.code is None:
            self._cut(process, loses_results=True)
        await self.kill(process)

    # The end.

    def finish(self):
        diary = self.diary
        diary.ended = self.at
        steps.write_down(self)
        diary.processes.sort(key=lambda process: process.began)
        for loop_time, url, error in self.ping_log:
            diary.pings.append((self.diary_time(loop_time), url, not error))
        return diary

    def _cut(self, process, *, loses_results):
        self.diary.cuts.append(self.at)
        self.cuts.append((self.loop.time(), process, loses_results))

    def _mark(self, table, name, inside):
        from_now = Spans([(self.at, inf)])
        table[name] = table[name] | from_now if inside else table[name] - from_now


def _text(document):
    return yaml.dump(document, Dumper=_Dumper, default_flow_style=None, sort_keys=False, width=200)


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data):
        return True

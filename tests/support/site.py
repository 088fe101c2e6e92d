"""A config file with its state folder, and the real command run on them."""

import json
import os
import signal
import subprocess
import sys
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import yaml

from quzenixd.host.holders import Holders
from quzenixd.host.state_folder import StateFolder
from tests.support import fork_server
from tests.support.waiting import wait_for

ROOT = Path(__file__).parents[2]
QUZENIXD = _AS_A_MODULE = [sys.executable, "-m", "quzenixd"]
NEVER_SOON = "@every 36500d"  # its first slot is in 2069
EACH_SECOND = "@every 1s"
FAST_HTTP = {"retry_delay_seconds": [0, 3600], "timeout_seconds": [0.1, 600]}


def clean_environment(**extra):
    ours = ("QUZENIXD_", "NOTIFY_SOCKET", "JOURNAL_STREAM", "COLUMNS", "NO_COLOR", "SUDO_USER")
    return {name: value for name, value in os.environ.items() if not name.startswith(ours)} | extra


class Site:
    forks = False  # the quick tests set it

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(exist_ok=True)
        folder.chmod(0o755)
        self.config, self.state, self.log = folder / "config.yaml", folder / "config.state", folder / "log"
        self.env = {}
        self.process = None
        self._spawned = []
        self._events, self._read = defaultdict(list), 0  # by name, and all of them under None

    def write(self, text=None, **top):
        document = {"timezone": "UTC", "node": "here", "jobs": {}, "shutdown_grace_seconds": 5} | top
        draft = self.folder / "draft"
        draft.write_text(text if text is not None else yaml.dump(document, Dumper=yaml.CSafeDumper, sort_keys=False))
        draft.chmod(0o644)
        draft.replace(self.config)
        return self

    def spawn(self, *arguments, prefix=(), fresh=False, **options):
        """With `fresh` it is never a fork, for a test of the start itself or of the process's size."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "cwd": self.folder} | options
        env = clean_environment(**{"QUZENIXD_CONFIG": str(self.config), **self.env, **options.pop("env", {})})
        command = [*prefix, *QUZENIXD, *map(str, arguments)]
        if self.forks and not (fresh or prefix) and QUZENIXD is _AS_A_MODULE and fork_server.can_start(env, options):
            # A daemon and its successor must not agree only because their hash seeds do.
            daemons = sum("serve" in earlier.args for earlier in self._spawned)
            process = fork_server.Fork(command, daemons % 2 if "serve" in command else 0, env=env, **options)
        else:
            process = subprocess.Popen(command, env=env, **options)
        self._spawned.append(process)
        return process

    def cli(self, *arguments, code=0, input=None, seconds=120, **options):
        process = self.spawn(*arguments, stdin=subprocess.PIPE, **options)
        out, err = process.communicate(input, timeout=seconds)
        assert code is None or process.returncode == code, f"{arguments} exited {process.returncode}\n{out}\n{err}"
        assert "Traceback" not in err
        return subprocess.CompletedProcess(arguments, process.returncode, out, err)

    def json(self, *arguments):
        return json.loads(self.cli(*arguments, "--json").stdout)

    def job(self, name):
        return self.json("status", name)["jobs"][0]

    def history(self, name):
        """Oldest first."""
        return self.json("history", name, "-n", 100_000)[::-1]

    def start(self, *, ready=True, seconds=40, **options):
        before = len(self.events("daemon_started"))
        with self.log.open("ab") as log:
            self.process = self.spawn("serve", **{"stdout": log, "stderr": log} | options)
        if ready:
            self.wait("daemon_started", before + 1, seconds=seconds)
        return self

    def serve(self, text=None, **top):
        return self.write(text, **top).start()

    def reload(self, text=None, **top):
        """By SIGHUP. Returns the event that answers it."""

        def answers():
            return [event for event in self.events() if event["event"] in ("config_reloaded", "config_rejected")]

        before = len(answers())
        self.write(text, **top).process.send_signal(signal.SIGHUP)
        return wait_for(lambda: answers()[before:])[0]

    def stop(self):
        self.process.terminate()
        assert self.process.wait(90) == 0, self.log.read_text()[-3000:]

    def kill(self, *, with_holders=False):
        if with_holders:
            self.process.send_signal(signal.SIGSTOP)
            self.kill_holders()
        self.process.kill()
        self.process.wait()

    def events(self, name=None, **fields):
        if self.log.exists():
            with self.log.open("rb") as log:
                log.seek(self._read)
                whole = b"".join(log.read().rpartition(b"\n")[:2])
            self._read += len(whole)
            for line in whole.splitlines():
                # A kill can cut a line short, and the next start then writes on behind it.
                event = json.loads(line[line.rindex(b'{"timestamp"') :])
                self._events[None].append(event)
                self._events[event["event"]].append(event)
        found = list(self._events[name])
        for key, value in fields.items():
            found = [event for event in found if event.get(key) == value]
        return found

    def wait(self, name, count=1, seconds=40, **fields):
        def story():
            return f"{count} × {name} {fields}. The log ends:\n{self.log.read_text()[-3000:]}"

        def found():
            dead = self.process.poll() is not None
            events = self.events(name, **fields)
            assert len(events) >= count or not dead, f"the daemon exited while waiting for {story()}"
            return events[count - 1 : count]

        return wait_for(found, seconds, story)[0]

    def lines(self, name):
        path = self.folder / name
        return path.read_text().splitlines() if path.exists() else []

    @property
    def url(self):
        return self.events("web_started")[-1]["url"].rstrip("/")

    def close(self):
        for process in self._spawned:
            for number in (signal.SIGCONT, signal.SIGTERM, signal.SIGINT):  # the second signal ends the grace
                process.send_signal(number)
            try:
                process.wait(25)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
            for pipe in filter(None, (process.stdout, process.stderr)):
                pipe.close()
        holders = Holders(StateFolder(self.state))
        with suppress(OSError):
            for holder in holders.survey().alive:
                holders.order(holder, "end", None, "stop", 0)

    def holders(self):
        """The pids of this site's holders."""
        parents = {}
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                words = (process / "cmdline").read_bytes().split(b"\0")
                is_holder = len(words) > 6 and b"quzenixd.holder" in words[4]
                if is_holder and (process / "fd" / words[6].decode()).readlink() == self.state:
                    parents[int(process.name)] = int((process / "stat").read_text().rpartition(")")[2].split()[1])
        # A command looks like its holder between the fork and the exec.
        return [pid for pid, parent in parents.items() if parent not in parents]

    def kill_holders(self):
        """Returns how many there were."""
        holders = self.holders()
        for pid in holders:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return len(holders)

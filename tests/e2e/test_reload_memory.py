"""Reloads leave nothing behind."""

import re
import signal
import sys
from pathlib import Path

import pytest

from tests.support import client
from tests.support.site import NEVER_SOON
from tests.support.waiting import wait_for

TOKEN = "a-token-for-the-page"
# With the collector off, only what nothing refers to is freed. A daemon's full collections can be days apart.
COUNTING_DAEMON = """
import gc, os, signal, sys
from quzenixd.cli.main import main
from quzenixd.core.model.job import Job

def count(*_):
    gc.unfreeze()
    with open("counts", "a") as file:
        print(sum(type(each) is Job and each.name == "watched" for each in gc.get_objects()), file=file)

gc.disable()
gc.enable = lambda: None
signal.signal(signal.SIGUSR1, count)
del sys.argv[1:4]
main()
"""


def config(jobs, edition, hook):
    kinds = [
        {"schedule": "H 3 1 1 *", "command": f"echo {edition}", "env": {"API_TOKEN": f"secret-{edition}"}},
        {"schedule": NEVER_SOON, "url": f"{hook.url}/{edition}", "skip_during": "sunday"},
    ]
    watched = {"schedule": NEVER_SOON, "ping_key": "0123456789abcdef"}
    return {
        "jobs": {f"job-{number}": dict(kinds[number % 2]) for number in range(jobs)} | {"watched": watched},
        "windows": {"sunday": {"days": "sun"}},
        "channels": {"hook": hook.channel | {"quiet_during": "sunday"}},
        "web": {"listen": "127.0.0.1:0", "token": TOKEN},
    }


def reload_and_use(site, document, path):
    assert site.reload(**document)["event"] == "config_reloaded"
    for each in (path, "/ping/0123456789abcdef"):
        assert client.get(site.url + each, token=TOKEN).status == 200


def test_an_old_config_is_freed_at_once(site, hook):
    def kept():
        before = len(site.lines("counts"))
        site.process.send_signal(signal.SIGUSR1)
        return int(wait_for(lambda: site.lines("counts")[before:])[0])

    site.write(**config(2, 0, hook)).start(prefix=[sys.executable, "-c", COUNTING_DAEMON])
    for edition in range(1, 6):
        reload_and_use(site, config(2, edition, hook), "/api/v1/status")
    wait_for(lambda: kept() == 1, 10, lambda: f"one config, but it keeps {kept()}")


@pytest.mark.soak
def test_memory_is_flat_over_20_reloads_of_10_000_jobs(site, hook):
    site.serve(**config(10_000, 0, hook))
    sizes = []
    for edition in range(1, 21):
        reload_and_use(site, config(10_000, edition, hook), "/jobs/job-0")
        sizes.append(int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{site.process.pid}/status").read_text())[0]))
    print("MiB after each reload:", [size // 1024 for size in sizes])
    assert sizes[-1] < 1.1 * sizes[1]

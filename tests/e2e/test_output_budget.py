"""All output shares one budget, which leaves the database its room."""

import shutil
import signal
import subprocess
from contextlib import suppress

import pytest

from tests.support.site import EACH_SECOND, NEVER_SOON
from tests.support.waiting import wait_for

DEFAULTS = {"schedule": NEVER_SOON, "cwd": "."}
UNTIL_GO = "until [ -e go ]; do sleep 0.1; done"


def prints(megabytes):
    return f"echo the start; head -c {megabytes}000000 /dev/zero | tr '\\0' x; echo; echo the end"


def kept_bytes(site):
    total = 0
    with suppress(FileNotFoundError):  # a sweep may be under way
        for path in site.state.glob("output/*/*"):
            total += path.stat().st_size
    return total


def fill(path):
    subprocess.run(["cp", "/dev/zero", path], capture_output=True)


def fill_at_once(site, name):
    """On a busy machine, the filler would otherwise also take the room that the daemon makes meanwhile."""
    site.process.send_signal(signal.SIGSTOP)
    fill(site.state / name)
    site.process.send_signal(signal.SIGCONT)


@pytest.fixture
def small_disk(site, mounted):
    mounted(site.state, "-t", "tmpfs", "-o", "size=64m,mode=700", "tmpfs")
    return site


def test_forty_commands_print_more_than_the_disk_holds_and_then_another_program_fills_it(small_disk, hook):
    site, tick = small_disk, {"schedule": EACH_SECOND, "command": "true"}
    jobs = {f"chatty-{number}": {"after": "gate", "command": prints(6)} for number in range(40)}
    jobs |= {"gate": {"command": "true"} | DEFAULTS, "tick": tick}
    jobs |= {"held": {"command": f"{prints(8)}; touch printed; {UNTIL_GO}"} | DEFAULTS}
    site.serve(jobs=jobs, channels={"hook": hook.channel}, max_concurrent_commands=50).cli("start", "gate")
    for number in range(40):
        site.wait("run_finished", job=f"chatty-{number}", state="succeeded")
    outputs = [run["attempts"][0]["output"] for run in site.json("history", "-n", 1000) if "chatty" in run["job"]]
    assert len(outputs) == 40 and all(output.endswith("the end\n") for output in outputs)
    assert shutil.disk_usage(site.state).free > 15_000_000 and kept_bytes(site) > 10_000_000
    assert not site.events("database_failed") and not hook.accepted

    site.cli("start", "held")
    wait_for((site.folder / "printed").exists)
    fill_at_once(site, "filler")
    assert "nearly full" in wait_for(lambda: hook.accepted)[0]["title"]
    fill_at_once(site, "more filler")
    wait_for(lambda: not kept_bytes(site))  # also that of the running command
    site.cli("restart")
    (site.folder / "go").touch()
    site.wait("run_finished", job="held", state="succeeded")
    site.wait("run_finished", len(site.events("run_finished", job="tick")) + 1, job="tick")
    assert hook.events() == ["daemon"]


def test_a_state_whose_disk_is_full_of_output_starts_by_itself(small_disk):
    site = small_disk.serve(jobs={"a": {"command": prints(1)}}, defaults=DEFAULTS)
    site.cli("run", "a")
    site.stop()
    # As 2.0.0 left it: parts with no marks, no budget and no free byte.
    (output,) = site.state.glob("output/*")
    for path in (output / "succeeded", site.state / "output-budget"):
        path.unlink(missing_ok=True)
    fill(output / f"{2_000_000:015}")
    site.start(seconds=20).cli("run", "a")
    assert site.cli("output", "a").stdout.startswith("the start\nxxx")


def test_the_total_holds_for_the_running_commands_of_every_holder_and_spares_an_old_failure(site):
    def running(name):
        return f"touch began-{name}; until [ -e print ]; do sleep 0.1; done; {prints(20)}; touch {name}; {UNTIL_GO}"

    jobs = {name: {"command": running(name)} for name in ("old", "new")} | {"bad": {"command": f"{prints(1)}; exit 1"}}
    site.serve(jobs=jobs, defaults=DEFAULTS).cli("run", "bad", code=1)
    site.cli("start", "old")
    wait_for((site.folder / "began-old").exists)
    site.write(jobs=jobs, defaults=DEFAULTS, max_output_total="5MB").cli("restart")
    site.cli("start", "new")
    site.spawn("wrap", "wrapped", "--", "sh", "-c", running("wrapped"), stdout=subprocess.DEVNULL)
    wait_for(lambda: len(list(site.folder.glob("began-*"))) == 3)
    (site.folder / "print").touch()
    wait_for(lambda: all((site.folder / name).exists() for name in ("old", "new", "wrapped")))
    assert 3_000_000 < kept_bytes(site) <= 5_000_000
    assert len(site.cli("output", "bad").stdout) > 1_000_000 and "left out" not in site.cli("output", "bad").stdout
    for name in ("old", "new", "wrapped"):
        output = site.cli("output", name).stdout
        assert output.startswith("the start\n") and output.endswith("the end\n") and "left out" in output

    site.reload(jobs=jobs, defaults=DEFAULTS, max_output_total=0)
    wait_for(lambda: not kept_bytes(site))
    (site.folder / "go").touch()
    site.wait("run_finished", job="old", state="succeeded")
    assert site.cli("output", "old", "--tail", 1).stdout == "the end\n"

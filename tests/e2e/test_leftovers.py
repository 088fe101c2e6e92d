"""What a holder is left with after its commands have ended."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

from tests.support.site import NEVER_SOON
from tests.support.waiting import process_alive, wait_for

DEFAULTS = {"schedule": NEVER_SOON, "cwd": "."}
CHILDREN = 250


def test_background_children_use_up_no_descriptors_and_can_still_write(site):
    os.mkfifo(site.folder / "go")
    leaves_a_child = "(read line <&3; echo more && echo >>wrote) 3<go &"
    jobs = {f"job-{number}": {"after": "gate", "command": leaves_a_child} for number in range(CHILDREN)}
    site.write(jobs=jobs | {"gate": DEFAULTS | {"command": "true"}}, defaults={"cwd": "."})
    with os.fdopen(os.open(site.folder / "go", os.O_RDWR), "wb", buffering=0) as go:
        site.start(prefix=("prlimit", "--nofile=256")).cli("start", "gate")
        site.wait("run_finished", CHILDREN + 1)
        assert {event["state"] for event in site.events("run_finished")} == {"succeeded"}
        (holder,) = site.holders()
        readers = [holder, *map(int, Path(f"/proc/{holder}/task/{holder}/children").read_text().split())]
        site.stop()
        go.write(b"\n" * CHILDREN)
        wait_for(lambda: len(site.lines("wrote")) == CHILDREN)
    wait_for(lambda: not any(map(process_alive, readers)))


def test_a_holder_with_a_result_that_a_full_disk_cannot_take_ends_when_the_state_is_gone(site, mounted):
    disk = site.folder / "disk"
    mounted(disk, "-t", "tmpfs", "-o", "size=8m", "tmpfs")
    site.env = {"QUZENIXD_STATE_DIR": str(disk / "state")}
    job = {"command": "echo $PPID >holder; until [ -e go ]; do sleep 0.05; done; touch ended"}
    site.serve(jobs={"a": job}, defaults=DEFAULTS).cli("start", "a")
    holder = int(wait_for(lambda: site.lines("holder"))[0])
    subprocess.run(["cp", "/dev/zero", disk / "filler"], capture_output=True)
    site.kill()
    (site.folder / "go").touch()
    wait_for((site.folder / "ended").exists)
    assert process_alive(holder)
    subprocess.run(["umount", "--lazy", disk], check=True)
    mounted(disk, "-t", "tmpfs", "tmpfs")  # for the fixture to unmount
    try:
        wait_for(lambda: not process_alive(holder), 15)
    except AssertionError:
        os.kill(holder, signal.SIGKILL)
        raise


def test_a_holder_whose_state_was_deleted_ends_with_its_command(site):
    job = {"command": "echo $PPID >holder; until [ -e go ]; do sleep 0.05; done"}
    site.serve(jobs={"a": job}, defaults=DEFAULTS).cli("start", "a")
    holder = int(wait_for(lambda: site.lines("holder"))[0])
    site.kill()
    wait_for(lambda: list(site.state.glob("holders/*/complete")))
    shutil.rmtree(site.state)
    (site.folder / "go").touch()
    try:
        wait_for(lambda: not process_alive(holder), 15)
    except AssertionError:
        os.kill(holder, signal.SIGKILL)
        raise

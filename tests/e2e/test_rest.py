"""An idle daemon does not write, and still notices that it could not."""

import signal
import subprocess

import pytest

from quzenixd.host.writable import looks_writable
from tests.support.site import NEVER_SOON, Site
from tests.support.waiting import wait_for


def fill(folder):
    subprocess.run(["dd", "if=/dev/zero", f"of={folder}/filler", "bs=4k"], capture_output=True)


def test_a_disk_that_is_full_or_read_only_does_not_look_writable(tmp_path, mounted):
    mounted(disk := tmp_path / "disk", "-t", "tmpfs", "-o", "size=8m", "tmpfs")
    (file := disk / "file").touch()
    assert looks_writable(file) and not looks_writable(disk / "absent")
    fill(disk)
    assert not looks_writable(file)
    (disk / "filler").unlink()
    subprocess.run(["mount", "-o", "remount,ro", disk], check=True)
    assert not looks_writable(file)


@pytest.mark.slow
def test_a_daemon_at_rest_tells_of_a_full_disk(tmp_path, mounted, keep, hook):
    mounted(disk := tmp_path / "disk", "-t", "tmpfs", "-o", "size=32m", "tmpfs")
    site = keep(Site(disk / "site"))
    site.log = tmp_path / "log"
    site.serve(jobs={"job": {"schedule": NEVER_SOON, "command": "true"}}, channels={"hook": hook.channel})
    witness = site.state / "witness"
    started = witness.read_text()
    wait_for(lambda: witness.read_text() != started)  # the first poll after the start begins the rest
    site.process.send_signal(signal.SIGSTOP)  # or it may see the disk half filled, and tell of that first
    fill(disk)
    site.process.send_signal(signal.SIGCONT)
    assert "disk is full" in wait_for(lambda: hook.accepted)[0]["text"]

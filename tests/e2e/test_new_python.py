"""An upgrade of the system takes the daemon's Python away."""

import os
import sys
from pathlib import Path

import pytest

from tests.support.site import NEVER_SOON, ROOT
from tests.support.waiting import wait_for


@pytest.fixture
def python(site, hook):
    """A daemon that runs through this link, as one in a venv does."""
    link = site.folder / "python3"
    link.symlink_to(Path(sys.executable).resolve())
    site.write(jobs={"a": {"schedule": NEVER_SOON, "command": "true"}}, channels={"hook": hook.channel})
    through_the_link = ("sh", "-c", 'shift; exec "$0" "$@"', str(link))
    site.start(prefix=through_the_link, env={"PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])})
    link.unlink()
    return link


def test_a_daemon_that_cannot_start_again_says_so_before_the_reboot(site, hook, python):
    python.symlink_to("/bin/false")
    site.stop()
    assert [alert["title"] for alert in hook.accepted] == ["quzenixd on here: it cannot start again"]
    site.start()
    assert wait_for(lambda: hook.accepted[1:])[0]["event"] == "recovered"


def test_another_python_that_works_is_no_trouble(site, hook, python):
    python.write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    python.chmod(0o755)
    site.stop()
    assert hook.accepted == []

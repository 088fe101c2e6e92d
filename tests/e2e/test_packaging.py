import os
import subprocess
import sys
import sysconfig
import zipfile

from quzenixd import __version__
from tests.support.client import get
from tests.support.site import EACH_SECOND, ROOT


def test_the_wheel_works_outside_the_checkout(site, monkeypatch):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", site.folder], cwd=ROOT, check=True)
    with zipfile.ZipFile(site.folder / f"quzenixd-{__version__}-py3-none-any.whl") as wheel:
        wheel.extractall(site.folder / "installed")
    # With -S the libraries are found, and the link to the checkout is not.
    monkeypatch.setattr("tests.support.site.QUZENIXD", [sys.executable, "-S", "-m", "quzenixd"])
    site.env = {"PYTHONPATH": os.pathsep.join([str(site.folder / "installed"), sysconfig.get_path("purelib")])}
    site.serve(jobs={"a": {"schedule": EACH_SECOND, "command": "true"}}, web={"listen": "127.0.0.1:0"})
    site.wait("run_finished", state="succeeded")
    assert get(f"{site.url}/login").status == get(f"{site.url}/static/app.css").status == 200

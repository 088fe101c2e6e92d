"""A verb spends most of its time importing, so what each may import is pinned."""

import subprocess
import sys
from fnmatch import fnmatchcase

from tests.support.site import NEVER_SOON

A_CLIENT_MAY_IMPORT = """
    quzenixd quzenixd.cli quzenixd.cli.* quzenixd.errors quzenixd.service quzenixd.service.answers quzenixd.service.results
    quzenixd.host quzenixd.host.caller quzenixd.host.state_folder quzenixd.holder quzenixd.holder.folder
    quzenixd.text quzenixd.text.safety quzenixd.text.formats quzenixd.text.concerns
    _* atexit copy dataclasses fcntl fnmatch gc importlib* ipaddress json* locale math nt ntpath org* pathlib* glob grp pwd
    runpy shlex signal textwrap urllib urllib.parse
"""
SERVERS_AND_EXTRAS = (
    "aiohttp jinja2 prometheus_client asyncpg aiosmtplib apprise holidays structlog wcwidth quzenixd.web"
)


def imports(report):
    return {line.split("|")[2].strip() for line in report.splitlines()[1:] if line.startswith("import time:")}


def test_a_verb_imports_only_what_it_needs(site):
    def imports_of(*arguments):
        return imports(site.cli(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr)

    site.serve(jobs={"job": {"schedule": NEVER_SOON, "command": "true"}})
    floor = [sys.executable, "-X", "importtime", "-c", "import click, socket, msgspec, zoneinfo"]
    needed = imports(subprocess.run(floor, capture_output=True, text=True, check=True).stderr)
    for verb in ("pause job --for 1h", "status", "why job", "history job"):
        others = imports_of(*verb.split()) - needed
        assert "quzenixd.cli.remote" in others
        allowed = A_CLIENT_MAY_IMPORT.split()
        assert [name for name in sorted(others) if not any(fnmatchcase(name, each) for each in allowed)] == [], verb

    unwanted = set(SERVERS_AND_EXTRAS.split())
    assert imports_of("check") & (unwanted | {"asyncio", "quzenixd.store", "quzenixd.scheduler"}) == set()
    assert imports_of("wrap", "other", "--", "true") & (unwanted | {"quzenixd.service.verbs"}) == set()

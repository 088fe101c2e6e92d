"""The config of docs/guides/backup.md, with the real pg_dump and restic, through three bad nights."""

import os
import re
import shutil
import subprocess

import pytest
import yaml

from tests.support.postgres import PASSWORD, find_programs
from tests.support.site import NEVER_SOON, ROOT
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow
GUIDE = (ROOT / "docs/guides/backup.md").read_text()
# It notes each call of the real restic, and can make one kind of call fail.
RESTIC = '#!/bin/sh\necho "$1" >>{folder}/calls\n[ -e "{folder}/$1-fails" ] && exit 1\nexec {restic} --no-cache "$@"\n'


class Server:
    def __init__(self, site, hook, postgres, mounted):
        self.site, self.hook, self._mounted = site, hook, mounted
        self.disk, self._drive = site.folder / "offsite", site.folder / "drive"
        for name in ("db", "bin", "drive"):
            (site.folder / name).mkdir()
        restic = site.folder / "bin/restic"
        restic.write_text(RESTIC.format(folder=site.folder, restic=shutil.which("restic")))
        restic.chmod(0o755)
        self.env = {"PGHOST": "127.0.0.1", "PGPORT": str(postgres.port), "PGUSER": "quzenixd", "PGPASSWORD": PASSWORD}
        self.env |= {"RESTIC_REPOSITORY": f"{self.disk}/restic", "RESTIC_PASSWORD": "canary-of-restic"}
        self.env |= {"PATH": f"{restic.parent}:{find_programs()}:{os.environ['PATH']}"}
        (site.folder / "backup.env").write_text("".join(f"{name}='{value}'\n" for name, value in self.env.items()))
        self.plug_in_disk()
        self.restic("init")

    def plug_in_disk(self):
        self._mounted(self.disk, "--bind", self._drive)

    def restic(self, *words):
        return subprocess.run(["restic", *words], env=self.env, check=True, capture_output=True, text=True).stdout

    def config(self, **of_copy):
        text = re.search(r"```yaml\n(.*?)```", GUIDE, re.S)[1].replace("30 2 * * *", NEVER_SOON)
        for folder in ("/var/backups", "/mnt", "/etc/quzenixd"):
            text = text.replace(folder, str(self.site.folder))
        config = yaml.safe_load(text)
        config["jobs"]["copy"] |= of_copy
        config["defaults"]["flap_seconds"] = 0  # the nights are seconds apart
        return config | {"channels": {"mail": self.hook.channel}}

    def night(self):
        """Returns what restic was asked to do."""
        (self.site.folder / "calls").write_text("")
        self.site.cli("start", "dump-crm", "-f")
        self.site.cli("start", "dump-shop", "-f", code=None)
        return self.site.lines("calls")

    def mend(self, what_happened):
        """Runs the guide's verb, and returns what restic was asked to do and what a person has heard."""
        (self.site.folder / "calls").write_text("")
        wait_for(self.hook.events)
        self.site.cli(*re.search(rf"{what_happened}.* \| `quzenixd (.*?)`", GUIDE)[1].split())
        wait_for(lambda: "recovered" in self.hook.events())
        told = [(alert["job"], alert["event"]) for alert in self.hook.accepted]
        self.hook.accepted.clear()
        return self.site.lines("calls"), told


def test_each_bad_night_prunes_nothing_is_told_once_and_is_mended_by_one_verb(site, hook, postgres, mounted):
    if not shutil.which("restic"):
        pytest.skip("restic is not installed (on Debian: apt install restic)")
    for name in ("shop", "crm"):
        postgres.query("postgres", f"CREATE DATABASE {name}")
        postgres.query(name, "CREATE TABLE orders AS SELECT generate_series(1, 5000) AS number")
    server, all_of_it = Server(site, hook, postgres, mounted), ["backup", "unlock", "forget"]
    site.serve(**server.config())
    assert server.night() == all_of_it

    subprocess.run(["umount", server.disk], check=True)
    site.reload(**server.config(wait_seconds=0))
    assert server.night() == [] and not list(server.disk.iterdir())
    site.reload(**server.config(max_age_seconds=1))
    wait_for(hook.events)
    site.reload(**server.config())
    server.plug_in_disk()
    assert server.mend("the disk was away") == (all_of_it, [("copy", "overdue"), ("copy", "recovered")])

    postgres.query("shop", "DELETE FROM orders WHERE number > 7")
    assert server.night() == []
    assert server.mend("a dump has shrunk") == (all_of_it, [("dump-shop", "failed"), ("dump-shop", "recovered")])

    (site.folder / "unlock-fails").touch()
    assert server.night() == ["backup", "unlock"]
    (site.folder / "unlock-fails").unlink()
    assert server.mend("the clean-up failed") == (["unlock", "forget"], [("copy", "failed"), ("copy", "recovered")])

    assert "\n6\n7\n\\.\n" in server.restic("dump", "latest", f"{site.folder}/db/shop.sql")

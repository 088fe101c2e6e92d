"""python -m tests.support.screenshots FOLDER: the pages with no jobs, 12 and 10,000, at two widths.

The README's picture is index-12-desktop-light.png.
"""

import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support import browser
from tests.support.servers import Hook
from tests.support.site import EACH_SECOND, Site

TOKEN = "a-token-for-screenshots"
SIZES = {"desktop": {"width": 1200, "height": 1010}, "phone": {"width": 390, "height": 844}}
COUNT = "n=$(cat $QUZENIXD_JOB.n 2>/dev/null || echo 0); echo $((n + 1)) >$QUZENIXD_JOB.n; sleep 0.$((n % 4))5; "
FULL = "echo 'dumping table orders'; echo 'pg_dump: error: could not write to file: No space left on device'; exit 1"
JOBS = {
    "backup-database": ("30 2 * * *", "Nightly dump to the backup disk", f"test $n -lt 17 || {{ {FULL}; }}"),
    "sync-invoices": ("*/5 * * * *", "Pushes new invoices to accounting", "test $((n % 7)) != 3 || exit 75"),
    "rebuild-search-index": ("0 */6 * * *", None, "test ! -e long || sleep 999"),
    "fetch-exchange-rates": ("15 * * * *", None, "test ! -e long || exit 75"),
    "send-digest": ("0 7 * * mon-fri", "The morning mail to customers", "true"),
    "renew-certificates": ("H 4 * * *", None, "true"),
    "prune-uploads": ("0 3 * * *", None, "test $n != 9"),
    "warm-cache": ("*/10 6-22 * * *", None, "true"),
    "rotate-logs": ("0 0 * * *", None, "true"),
}
OTHERS = {
    "offsite-copy": {
        "schedule": "0 5 * * *",
        "ping_key": "k" * 16,
        "description": "Runs on the NAS",
        "grace_seconds": 5,
    },
    "monthly-report": {"schedule": "0 6 1 * *", "command": "true"},
    "legacy-export": {"schedule": "@daily", "command": "true", "enabled": False},
}


def mixed_states(site, top):
    jobs = {
        name: {"schedule": schedule, "description": about, "command": COUNT + script, "cwd": "."}
        for name, (schedule, about, script) in JOBS.items()
    }
    jobs["backup-database"] |= {"retry_on": "any", "max_retries": 2, "runbook": "https://wiki.example.org/backup"}
    hurried = {name: job | {"schedule": EACH_SECOND, "retry_delay_seconds": 0.2} for name, job in jobs.items()}
    site.reload(jobs=hurried | {"offsite-copy": OTHERS["offsite-copy"] | {"schedule": EACH_SECOND}}, **top)
    site.wait("run_finished", 3, job="backup-database", state="failed")
    site.reload(jobs={name: job | {"retry_delay_seconds": 0.2} for name, job in jobs.items()} | OTHERS, **top)
    site.wait("run_finished", len(site.events("attempt_started", attempt=1)))
    site.reload(jobs=jobs | OTHERS, **top)
    (site.folder / "long").touch()
    for words in ("retry rebuild-search-index", "retry fetch-exchange-rates", "pause warm-cache --for 2h"):
        site.cli(*words.split())


def shoot(chromium, site, name, path, folder):
    for size, scheme in (("desktop", "light"), ("phone", "light"), ("desktop", "dark")):
        with closing(chromium.new_page(viewport=SIZES[size], color_scheme=scheme)) as page:
            browser.log_in(page, site.url + path, TOKEN)
            page.screenshot(path=folder / f"{name}-{size}-{scheme}.png")


def main(folder):
    with tempfile.TemporaryDirectory() as home, closing(Site(Path(home))) as site, browser.browser() as chromium:
        top = {"node": "web-1", "timezone": "Europe/Berlin", "web": {"listen": "127.0.0.1:0", "token": TOKEN}}
        top["channels"] = {"ops": Hook().start().channel}
        shoot(chromium, site.serve(**top), "index-0", "/", folder)
        mixed_states(site, top)
        shoot(chromium, site, "index-12", "/", folder)
        shoot(chromium, site, "job", "/jobs/backup-database", folder)
        site.reload(
            jobs={f"tenant-{n}": {"schedule": "H H(2-5) * * *", "command": "true"} for n in range(10_000)}, **top
        )
        shoot(chromium, site, "index-10000", "/", folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

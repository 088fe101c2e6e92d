"""A real PostgreSQL database that is replaced by an older copy of itself."""

from collections import Counter

import pytest

from tests.support.servers import Target
from tests.support.site import EACH_SECOND, NEVER_SOON, Site
from tests.support.waiting import process_alive, wait_for


@pytest.mark.slow
def test_a_restore_under_running_nodes_and_one_under_stopped_nodes_are_each_told_once(
    postgres, tmp_path, keep, target, hook
):
    name, pid_file = postgres.new_database(), tmp_path / "pid"
    other, cleaned, began = keep(Target().start()), tmp_path / "cleaned", tmp_path / "began"
    jobs = {
        "tick": {"schedule": EACH_SECOND, "url": target.url},
        "long": {"schedule": NEVER_SOON, "command": f"echo $$ >{pid_file}; exec sleep 100"},
        "request": {"schedule": NEVER_SOON, "url": f"{other.url}/hang", "finally": f"echo request >>{cleaned}"},
        "cleaning": {
            "schedule": NEVER_SOON,
            "command": "true",
            "finally": f"if mkdir {began}; then sleep 100; fi; echo cleaning >>{cleaned}",
        },
    }
    jobs["long"]["finally"] = f"echo long >>{cleaned}"
    config = {"database": postgres.url(name), "jobs": jobs, "channels": {"hook": hook.channel}}
    a, b = nodes = [keep(Site(tmp_path / node)).serve(node=node, **config) for node in "ab"]

    def let_slots_run():
        before = len(target.requests)
        wait_for(lambda: len(target.requests) >= before + 2)

    def restores():
        return {alert["id"] for alert in hook.accepted if "restored" in alert["title"]}

    def restore():
        postgres.query("postgres", f"DROP DATABASE {name} WITH (FORCE)")
        postgres.query("postgres", f"CREATE DATABASE {name} TEMPLATE {name}_copy")

    let_slots_run()
    postgres.query("postgres", f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    postgres.query("postgres", f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'")
    postgres.query("postgres", f"CREATE DATABASE {name}_copy TEMPLATE {name}")
    postgres.query("postgres", f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    let_slots_run()
    for job in ("long", "request", "cleaning"):
        b.cli("start", job)
    wait_for(lambda: other.requests and began.exists())
    pid = int(wait_for(lambda: pid_file.exists() and pid_file.read_text()))
    let_slots_run()
    assert not restores()

    restore()
    wait_for(lambda: restores() and not process_alive(pid))
    let_slots_run()
    for job in ("long", "request", "cleaning"):
        wait_for(lambda job=job: sorted(run["state"] for run in a.history(job)) == ["cancelled", "succeeded"])
    assert sorted(cleaned.read_text().split()) == ["cleaning", "long", "request"]
    for site in nodes:
        site.stop()
    assert len(restores()) == 1

    restore()
    for site in nodes:
        site.start()
    let_slots_run()
    wait_for(lambda: len(restores()) > 1)
    for site in nodes:
        site.stop()
    assert len(restores()) == 2
    assert max(Counter(request.headers["X-Quzenixd-Scheduled-At"] for request in target.requests).values()) == 1

"""A wrapped command whose database goes away while it runs."""

import sqlite3
from contextlib import closing

from tests.support.waiting import wait_for


def gated(code):
    return "--", "sh", "-c", f"echo $$ >>pids; until [ -e go ]; do sleep 0.05; done; echo no space; exit {code}"


def test_after_a_restore_it_runs_alone_ends_with_its_code_and_tells_of_a_failure(site, hook):
    site.write(channels={"hook": hook.channel}).cli("wrap", "first", "--", "true")
    site.cli("backup", site.folder / "copy.db")
    failing, healthy = site.spawn("wrap", "failing", *gated(3)), site.spawn("wrap", "healthy", *gated(0))
    waiting = site.spawn("wrap", "waiting", "--retry-delay", "1h", "--", "sh", "-c", "exit 75")
    assert "retrying" in waiting.stderr.readline()
    wait_for(lambda: len(site.lines("pids")) == 2)
    for path in site.state.glob("state.db-*"):
        path.unlink()
    (site.folder / "copy.db").replace(site.state / "state.db")

    assert "still running" in site.cli("wrap", "failing", "--", "true", code=75).stderr
    (site.folder / "go").touch()
    assert (failing.wait(40), healthy.wait(40), waiting.wait(40)) == (3, 0, 75)
    told = {alert["title"].partition(": ")[2]: alert["text"] for alert in hook.accepted}
    assert set(told) == {"the database was restored", "failing failed", "waiting failed"} and len(hook.accepted) == 3
    assert "exit code 3" in told["failing failed"] and "no space" in told["failing failed"]
    site.cli("wrap", "failing", "--", "true")


def test_term_ends_it_while_the_database_cannot_take_its_result(site):
    call = site.write().spawn("wrap", "a", *gated(0))
    wait_for(lambda: site.lines("pids"))
    with closing(sqlite3.connect(site.state / "state.db", timeout=30)) as database:
        database.execute("BEGIN IMMEDIATE")
        call.terminate()
        assert call.wait(40) == 143

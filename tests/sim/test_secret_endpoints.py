"""What is stored of a failing ping URL or heartbeat gives no way to try guesses at its secrets."""

import pytest

from tests.sim.stage import Stage
from tests.sim.test_watchers import MINUTELY, about_daemon, concerns

ONCE = {"schedule": "0 12 4 1 *"}


@pytest.fixture(autouse=True)
def failing_pings(stage, monkeypatch):
    stage.longest_sleep, stage.ping_error = 10, "HTTP 404"
    for name, host in {"ONE": "first", "TWO": "first", "OTHER": "second"}.items():
        monkeypatch.setenv(name, f"http://{host}/{name}")


def stored_with(secret, key, folder, monkeypatch):
    """All that the record has of the failures."""
    monkeypatch.setenv("PIN", secret)
    folder.mkdir()
    stage = Stage(folder)
    stage.longest_sleep, stage.ping_error, stage.digest_key = 10, "HTTP 404", key
    pings = {"ping_url": f"http://watcher/{secret}", "ping_start_url": "http://${env:PIN}.watcher/"}
    stage.start({"a": MINUTELY | pings}, heartbeat_url="http://${env:PIN}.watcher/${env:PIN}").run(1000)
    rows = [*stage.query("SELECT * FROM failing_endpoints"), *stage.query("SELECT topic FROM daemon_incidents")]
    stage.close()
    assert len(rows) == 6
    return {value for row in rows for value in row if isinstance(value, str)}


def test_without_the_key_a_right_guess_matches_no_more_of_the_record_than_a_wrong_one(tmp_path, monkeypatch):
    record = stored_with("4711", "the node's", tmp_path / "real", monkeypatch)
    right, wrong = (stored_with(guess, "another", tmp_path / guess, monkeypatch) for guess in ("4711", "1234"))
    assert record & right == record & wrong


def test_a_secret_host_is_one_alert_on_several_nodes_and_another_host_is_another(stage):
    jobs = {name.lower(): MINUTELY | {"ping_url": f"${{env:{name}}}"} for name in ("ONE", "TWO", "OTHER")}
    stage.shared, jobs["one"]["nodes"], jobs["two"]["nodes"] = True, "a", "b"
    stage.start(jobs, node="a").start(jobs, node="b").run(70).query("UPDATE failing_endpoints SET since = since - 900")
    assert len({row["keeper"] for row in stage.query("SELECT keeper FROM failing_endpoints")}) == 2
    assert sorted(about_daemon(stage.run(70).mail)) == [
        "the pings of 2 jobs keep failing",
        "the pings of other keep failing",
    ]


def test_a_ping_that_works_on_another_node_has_stopped_failing(stage):
    jobs, stage.shared = {"a": MINUTELY | {"ping_url": "${env:ONE}"}}, True
    assert concerns(stage.start(jobs, node="a").run(20))
    stage.stop().ping_error = None
    assert not concerns(stage.start(jobs, node="b").run(130))


@pytest.mark.parametrize(("url", "key", "is_concern"), [("TWO", "", False), ("ONE", "", True), ("ONE", "new", True)])
def test_a_corrected_secret_ends_the_concern_and_a_lost_key_does_not(stage, url, key, is_concern):
    assert concerns(stage.start({"a": ONCE | {"ping_url": "${env:ONE}"}}).run(20))
    stage.stop().digest_key = key
    assert bool(concerns(stage.start({"a": ONCE | {"ping_url": f"${{env:{url}}}"}}).run(5))) == is_concern

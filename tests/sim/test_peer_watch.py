"""A lost peer is one incident, whichever node has seen it and whatever it is called."""

import pytest

from quzenixd.scheduler import peer_request
from quzenixd.scheduler.peer_request import Sighting
from quzenixd.text import peers as words

PEERS = {"db": {"url": "http://127.0.0.1:1", "token": "unused", "grace_seconds": 60}}


def test_an_incident_that_another_node_left_open_does_not_hide_the_next_loss(stage, monkeypatch):
    sighting = Sighting("up")

    async def ask(*_):
        return sighting

    monkeypatch.setattr(peer_request, "ask", ask)
    stage.start({}, peers=PEERS).run(60)
    cut_off = words.lost("db", "unreachable", "no route", "noon", "")
    stage.wait(stage.engine.alerter.incidents.begin("peer db", cut_off))
    stage.run(60)
    sighting = Sighting("unreachable", "connection refused")
    stage.run(120)
    titles = [row["title"].partition("db is ")[2] for row in stage.query("SELECT title FROM alerts ORDER BY seq")]
    assert titles == ["unreachable", "back", "unreachable"]


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize(
    ("url", "story"),
    [
        ("http://127.0.0.1:1", ["db is unreachable", "new is back"]),
        ("http://127.0.0.1:2", ["db is unreachable", "db is no longer watched", "new is unreachable", "new is back"]),
    ],
)
def test_a_lost_peer_that_only_gets_a_new_name_is_not_told_of_again(stage, monkeypatch, restarts, url, story):
    sighting = Sighting("unreachable", "connection refused")

    async def ask(*_):
        return sighting

    monkeypatch.setattr(peer_request, "ask", ask)
    stage.start({}, peers=PEERS).run(120)
    change = stage.stop().start if restarts else stage.reload
    change({}, peers={"new": PEERS["db"] | {"url": url}}).run(120)
    sighting = Sighting("up")
    assert [alert.title.partition("the peer ")[2] for alert in stage.run(60).hook.alerts] == story

"""The oracle objects to a message that is untrue, and to news that a digest has kept too long."""

from contextlib import closing
from copy import deepcopy
from dataclasses import replace

import pytest

from tests.oracle import idling, verdict
from tests.oracle.world import World

JOB = {"schedule": "@every 20m", "command": "work"}
CONFIG = {
    "timezone": "UTC",
    "node": "a",
    "windows": {},
    "shutdown_grace_seconds": 0,
    "channels": {name: {"type": "slack", "url": "http://localhost/"} for name in ("chat", "boss")},
    "defaults": {"flap_seconds": 0, "notify": ["chat"]},
    "jobs": {f"shop-{number}": JOB | {"alert_group": "shop"} for number in range(5)}
    | {"alone": JOB | {"escalate": {"after_seconds": 300, "notify": ["boss"]}}},
}


@pytest.fixture(scope="module")
def honest_diary(tmp_path_factory):
    """All jobs fail once. `alone` is escalated, and acknowledged after that."""
    with pytest.MonkeyPatch.context() as patch, closing(World(tmp_path_factory.mktemp("world"), 0, ("a",))) as world:
        idling.stretch(patch)
        world.behaviour = lambda job, _: (5, int(not any(each.job == job for each in world.starts)))
        world.deploy(CONFIG)
        world.start_daemon("a")
        while not any(each.event == "escalated" for each in world.diary.messages):
            world.run(60)
        world.run(60).type("ack", "alone")
        world.run(3600)
        return world.finish()


def kinds_if_late(diary, job, event, seconds):
    diary = deepcopy(diary)
    message = next(each for each in diary.messages if (each.job, each.event) == (job, event))
    message.at, message.wall = message.at + seconds, message.wall + seconds
    return {breach.kind for breach in verdict.breaches(diary)}


def test_the_diary_as_it_is_has_no_breach(honest_diary):
    assert verdict.breaches(honest_diary) == []


@pytest.mark.parametrize(
    ("job", "event", "seconds", "kind"),
    [
        ("alone", "escalated", 140, "an acknowledged incident was told as unanswered"),
        ("alone", "escalated", 140, "an acknowledgement did not withdraw: escalated"),
        ("alone", "escalated", 100, "an age was not that of now"),
        ("alone", "failed", 1300, "an incident that was over was told as open"),
        ("alone", "failed", 200, "news waited outside any group"),
        ("shop-4", "failed", 900, "a digest kept news too long"),
    ],
)
def test_a_message_that_comes_later_with_the_same_words_is_a_breach(honest_diary, job, event, seconds, kind):
    assert kind in kinds_if_late(honest_diary, job, event, seconds)


def test_a_page_for_what_ended_before_its_digest_is_a_breach(tmp_path, monkeypatch):
    """A job fails each minute. The last one waits for the digest of 22:05, and is mended long before it."""
    jobs = {f"shop-{minute}": {"schedule": f"{minute} 21 * * *", "command": "work"} for minute in range(32, 51)}
    channels = {"chat": CONFIG["channels"]["chat"], "pager": {"type": "apprise", "url": "pagerduty://key@key"}}
    idling.stretch(monkeypatch)
    with closing(World(tmp_path, 0, ("a",))) as world:
        world.behaviour = lambda job, _: (5, int(not any(each.job == job for each in world.starts)))
        world.deploy(CONFIG | {"channels": channels, "defaults": {"alert_group": "shop"}, "jobs": jobs})
        world.start_daemon("a")
        world.run(1380).type("retry", "shop-50")
        diary = world.run(1200).finish()
    assert verdict.breaches(diary) == []
    (opening,) = [each for each in diary.messages if (each.job, each.event) == ("shop-50", "failed")]
    diary.messages.append(replace(opening, channel="pager"))
    assert "a page came after its incident's end" in {breach.kind for breach in verdict.breaches(diary)}

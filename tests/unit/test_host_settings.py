"""What a config takes from the machine: its zone and its users."""

import os
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
import tzlocal

from quzenixd.core.calendar.schedule import parse_schedule
from quzenixd.host import accounts
from quzenixd.text import zones


@pytest.fixture
def with_tz(monkeypatch):
    """On a machine in Berlin, whose own zone tzlocal gives for any TZ that it does not know."""
    monkeypatch.setattr(tzlocal, "get_localzone_name", lambda: tzlocal.utils._tz_name_from_env() or "Europe/Berlin")
    return lambda value: monkeypatch.setenv("TZ", value)


@pytest.mark.parametrize(
    ("tz", "zone", "is_new"),
    [
        ("Asia/Tokyo", "Asia/Tokyo", False),
        (":Asia/Tokyo", "Asia/Tokyo", False),
        ("/usr/share/zoneinfo/Asia/Tokyo", "Asia/Tokyo", False),
        (":/etc/localtime", None, False),
        ("posix/Asia/Tokyo", "Asia/Tokyo", True),
        ("UTC0", "UTC", True),
    ],
)
def test_tz_gives_its_zone(read, with_tz, tz, zone, is_new):
    with_tz(tz)
    loaded = read("jobs: {}")
    assert loaded.config.timezone.key == (zone or tzlocal.get_localzone_name())
    assert ["set timezone: Europe/Berlin" in note.message for note in loaded.changed] == [True] * is_new


@pytest.mark.parametrize(
    ("tz", "cause"),
    [
        ("Europe/Stokholm", "did you mean Europe/Stockholm"),
        ("asia/tokyo", "did you mean Asia/Tokyo"),
        ("JST-9", "TZ=JST-9 is not the name of a zone"),
        ("CET-1CEST,M3.5.0,M10.5.0/3", "is not the name of a zone"),
        (":/no/such/file", "is not the name of a zone"),
        ("Europe", "is not the name of a zone"),
        ("", "TZ is empty, which may mean UTC or Europe/Berlin"),
    ],
)
def test_a_tz_that_names_no_zone_asks_for_timezone(read, errors, with_tz, tz, cause):
    with_tz(tz)
    said = errors("jobs: {}")
    assert said.startswith("config.yaml: timezone: ") and cause in said and "set this key" in said
    assert read("timezone: UTC").config.timezone.key == "UTC"


def test_a_user_can_be_a_number(read):
    loaded = read(f"jobs: {{a: {{schedule: '@daily', command: x, user: {os.geteuid()}}}}}")
    assert loaded.out_of_reach == []
    assert accounts.find("0").pw_name == "root"
    nameless = accounts.find("1234567")
    assert (nameless.pw_uid, nameless.pw_gid, nameless.pw_dir) == (1234567, 65534, "/")


@pytest.mark.parametrize("user", ["no-such-user", "-1", "4294967295", "99999999999", "١٢"])
def test_other_words_are_no_user(user):
    with pytest.raises(KeyError):
        accounts.find(user)


SKIPPED = "On 2027-03-28 the clock skips "
REPEATED = " On 2027-10-31 the clock repeats "


@pytest.mark.parametrize(
    ("schedule", "zone", "words"),
    [
        (
            "30 2 * * *",
            "Europe/Berlin",
            f"{SKIPPED}02:30, so it runs at 03:00.{REPEATED}02:30, and it runs only the first time.",
        ),
        (
            "*/20 2 * * sun",
            "Europe/Berlin",
            f"{SKIPPED}02:00 to 02:40, so it does not run then.{REPEATED}02:00 to 02:40, and it runs both times.",
        ),
        ("0 0 * * *", "America/Santiago", "On 2027-09-05 the clock skips 00:00, so it runs at 01:00."),
        ("30 2 * * mon", "Europe/Berlin", ""),
        ("0 3 * * *", "Europe/Berlin", ""),
        ("*/5 * * * *", "Europe/Berlin", ""),
        ("30 2 * * *", "Asia/Tokyo", ""),
    ],
)
def test_what_a_change_of_the_clock_does_to_a_schedule(schedule, zone, words):
    now = datetime.fromisoformat("2027-01-04T12:00Z").timestamp()
    assert zones.clock_changes(parse_schedule(schedule, ZoneInfo(zone)), now) == words

from datetime import UTC, datetime
from itertools import islice

import pytest
from cronsim import CronSim, CronSimError
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from quzenixd.core.calendar.schedule import parse_schedule, parse_zone
from quzenixd.text.formats import iso
from tests.support.site import ROOT

ROWS = [line.split("\t") for line in (ROOT / "tests/data/schedules.tsv").read_text().splitlines() if line[0] != "#"]
NEW_YEAR = datetime(2027, 1, 1, tzinfo=UTC).timestamp()
YEAR = 365 * 86400


def parsed(text, zone="UTC", job=""):
    return parse_schedule(text, parse_zone(zone), job)


def coming(text, count=3, **options):
    return [iso(slot)[5:16] for slot in islice(parsed(text, **options).slots_after(NEW_YEAR), count)]


@pytest.mark.parametrize(("text", "zone", "after", "expected"), ROWS)
def test_slots_around_daylight_saving_and_in_the_corners_of_the_grammar(text, zone, after, expected):
    schedule = parsed(text, zone)
    slots = islice(schedule.slots_after(datetime.fromisoformat(after).timestamp()), 4)
    assert [iso(slot, schedule.zone) for slot in slots] == expected.split()


def field(low, high, *extras):
    number, step = st.integers(low, high), st.integers(1, min(high, 12))
    span = st.tuples(number, number).map(lambda pair: "{}-{}".format(*sorted(pair)))
    stepped = st.builds("{}/{}".format, st.just("*") | span | number, step)
    terms = st.lists(number.map(str) | span | stepped | st.one_of(extras), min_size=1, max_size=3)
    return st.just("*") | terms.map(",".join)


WEEKDAYS = field(
    0, 7, st.builds("{}#{}".format, st.integers(0, 7), st.integers(1, 5)), st.integers(0, 7).map("{}L".format)
)
EXPRESSIONS = st.tuples(field(0, 59), field(0, 23), field(1, 31, st.just("L")), field(1, 12), WEEKDAYS).map(" ".join)
DAILY = st.tuples(field(0, 59), field(0, 4), st.just("* * *")).map(" ".join)
CHANGES = [
    ("Europe/Berlin", "2027-03-28T01:00Z"),
    ("Europe/Berlin", "2027-10-31T01:00Z"),
    ("America/New_York", "2027-11-07T06:00Z"),
    ("America/Santiago", "2027-09-05T04:00Z"),
    ("America/Havana", "2027-11-07T05:00Z"),
    ("Asia/Kathmandu", "2027-06-01T00:00Z"),
]


@settings(max_examples=500)
@given(EXPRESSIONS | DAILY, st.sampled_from(CHANGES), st.integers(-4 * 3600, 2 * 3600))
def test_slots_agree_with_cronsim(text, change, offset):
    after = datetime.fromisoformat(change[1]).timestamp() + offset
    try:
        oracle = CronSim(text, datetime.fromtimestamp(after, parse_zone(change[0])))
    except CronSimError:
        assume(False)
    expected = sorted({slot.timestamp() for slot in islice(oracle, 80) if slot.timestamp() > after})[:6]
    assume(len(expected) == 6)
    assert list(islice(parsed(text, change[0]).slots_after(after), 6)) == expected


@given(
    EXPRESSIONS | DAILY | st.sampled_from(["@every 1.1s", "@every 7m"]), st.sampled_from(CHANGES), st.integers(0, 9000)
)
def test_a_span_is_the_slots_counted_one_by_one(text, change, length):
    try:
        schedule = parsed(text, change[0])
    except ValueError:
        assume(False)
    after = datetime.fromisoformat(change[1]).timestamp() - 4000
    slots = [
        slot for slot in islice(schedule.slots_after(after), 9000 if "1.1" in text else 160) if slot <= after + length
    ]
    assert schedule.between(after, after + length) == ((len(slots), slots[0], slots[-1]) if slots else None)


@pytest.mark.parametrize(("text", "count"), [("* * * * *", 525_600), ("@every 1s", YEAR), ("0 3 * * *", 365)])
def test_a_year_is_counted_without_walking_it(text, count):
    schedule = parsed(text, "Europe/Berlin")
    span = schedule.between(NEW_YEAR, NEW_YEAR + YEAR)
    assert span.slots == count
    assert span.last <= NEW_YEAR + YEAR < schedule.next_after(span.last)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0 0 * * Monday", ["01-04T00:00", "01-11T00:00", "01-18T00:00"]),
        ("0 22-1 * * *", ["01-01T01:00", "01-01T22:00", "01-01T23:00"]),
        ("0 0 * * sat-MON", ["01-02T00:00", "01-03T00:00", "01-04T00:00"]),
        ("0 0 ? * 2", ["01-05T00:00", "01-12T00:00", "01-19T00:00"]),
        ("0 0 2W * *", ["02-02T00:00", "03-02T00:00", "04-02T00:00"]),
        ("0 0 * * L5", ["01-29T00:00", "02-26T00:00", "03-26T00:00"]),
        ("0 0 13 * fri#1", ["01-13T00:00", "02-05T00:00", "02-13T00:00"]),
        ("0 0 1 march,September *", ["03-01T00:00", "09-01T00:00", "03-01T00:00"]),
        ("@MIDNIGHT", ["01-02T00:00", "01-03T00:00", "01-04T00:00"]),
        ("@every 1h 30m", ["01-01T01:30", "01-01T03:00", "01-01T04:30"]),
        ("@reboot", []),
    ],
)
def test_the_wider_grammar(text, expected):
    assert coming(text, job="a-name-that-must-not-move-it") == expected


def test_h_is_stable_for_a_job_and_spreads_jobs():
    firsts = {coming("H H * * *", 1, job=f"job-{number}")[0] for number in range(50)}
    assert len(firsts) > 40
    assert parsed("H/15 H(2-4) H * *", job="backup").text == "9,24,39,54 2 16 * *"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0 0 31 2 *", "never fires"),
        ("0 0 30 feb *", "never fires"),
        ("*/90 * * * *", "step of 90"),
        ("*/0 * * * *", "step of 0"),
        ("R * * * *", "H picks"),
        ("0 * * * * *", "@every"),
        ("0 0 * * * * 2030", "7 fields"),
        ("60 * * * *", "minute must be from 0 to 59"),
        ("* * *", "five fields"),
        ("@every 0.5s", "1s or more"),
        ("@sometimes", "@daily"),
    ],
)
def test_a_bad_schedule_is_refused_with_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        parsed(text)


TERMS = st.lists(st.sampled_from([*"0123456789*/-,#?LWHR()", "mon", "jan", "31", "٣", "h(5-2)"]), max_size=5).map(
    "".join
)


@settings(max_examples=400)
@given(
    st.tuples(*[st.just("*") | st.just("*") | TERMS] * 5).map(" ".join) | st.text().map("@every {}".format) | st.text()
)
def test_any_text_gives_a_schedule_or_our_own_error(text):
    try:
        schedule = parsed(text, "Europe/Berlin", "job")
    except ValueError as error:
        assert type(error) is ValueError
    else:
        assert parsed(schedule.text, "Europe/Berlin") is schedule
        assert (schedule.next_after(NEW_YEAR) or NEW_YEAR + 1) > NEW_YEAR

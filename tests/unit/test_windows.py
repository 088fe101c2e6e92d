"""Windows against an oracle that reads the wall clock at each minute."""

from datetime import UTC, datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

from hypothesis import given, settings
from hypothesis import strategies as st

from quzenixd.core.calendar.schedule import parse_schedule
from quzenixd.core.calendar.windows import Period, Windows, slots_outside

# Each with the day on which its clock changes. Lord Howe moves by half an hour, and Santiago at midnight.
CHANGES = [
    ("Europe/Berlin", "2027-03-28"),
    ("Europe/Berlin", "2027-10-31"),
    ("America/New_York", "2027-11-07"),
    ("Australia/Lord_Howe", "2027-10-03"),
    ("America/Santiago", "2027-09-05"),
    ("America/Santiago", "2027-04-04"),
    ("Pacific/Auckland", "2027-04-04"),
    ("Pacific/Apia", "2011-12-30"),
]
MINUTES = st.one_of(st.integers(0, 1439), st.sampled_from([0, 60, 90, 120, 135, 150, 180, 1380, 1410]))


@st.composite
def cases(draw):
    name, day = draw(st.sampled_from(CHANGES))
    change = datetime.fromisoformat(day).replace(tzinfo=UTC)
    near = [change.date() + timedelta(days=shift) for shift in range(-2, 2)]
    periods = []
    for _ in range(draw(st.integers(1, 3))):
        opens, closes = draw(MINUTES), draw(MINUTES)
        period = Period(
            zone=ZoneInfo(draw(st.sampled_from([name, name, "UTC"]))),
            weekdays=tuple(draw(st.sets(st.integers(0, 6)))),
            dates=tuple(sorted(draw(st.sets(st.sampled_from(near))))),
            opens=60 * opens,
            closes=60 * (closes if closes > opens else closes + 1440),
        )
        periods.append(period)
    start = int(change.timestamp()) - 86400
    return periods, range(start, start + 3 * 86400, 60)


def is_inside(period, instant):
    wall = datetime.fromtimestamp(instant, period.zone)
    for days_ago in (0, 1):
        day = wall.date() - timedelta(days=days_ago)
        second = 86400 * days_ago + 3600 * wall.hour + 60 * wall.minute
        on_a_day = day.weekday() in (period.weekdays or range(7)) and day in (period.dates or [day])
        if on_a_day and period.opens <= second < period.closes:
            return True
    return False


@settings(max_examples=60)
@given(cases(), st.sampled_from(["* * * * *", "30 2 * * *", "@every 7m", "0 * * * *"]))
def test_windows_agree_with_the_wall_clock(case, text):
    periods, minutes = case
    windows, schedule = Windows({"w": periods}), parse_schedule(text, periods[0].zone)
    inside = {instant for instant in minutes if any(is_inside(period, instant) for period in periods)}
    assert {instant for instant in minutes if windows.at(instant)} == inside
    assert windows.seconds_inside(minutes.start, minutes.stop) == 60 * len(inside)
    for instant in minutes[::211]:
        end = next((later for later in range(instant, minutes.stop, 60) if later not in inside), None)
        assert windows.end(instant) == end or (end is None and windows.end(instant) >= minutes.stop)

    span = schedule.between(minutes.start, minutes[-1])
    slots = list(islice(schedule.slots_after(minutes.start), span.slots))
    outside = [slot for slot in slots if slot not in inside]
    assert list(islice(slots_outside(windows, schedule, minutes.start), len(outside))) == outside
    names = [name for part, name in windows.split(schedule, span) for _ in range(part.slots)]
    assert names == ["w" if slot in inside else None for slot in slots]

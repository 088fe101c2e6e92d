"""Which days `holidays` means, what is said of them, and what a search through windows costs."""

import gc
import weakref
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import pytest

from quzenixd.config.load import load
from quzenixd.config.sources import Sources
from quzenixd.core.calendar import windows
from quzenixd.core.calendar.holidays import Holidays
from quzenixd.text import holidays
from tests.sim.stage import at


def config(window):
    job = "{command: x, schedule: '0 6 * * *', skip_during: w}"
    return f"timezone: UTC\nwindows:\n  w: {window}\njobs:\n  a: {job}\n"


@pytest.mark.parametrize(
    ("window", "day", "closed"),
    [
        ("{holidays: GB-ENG}", "2027-03-29", True),
        ("{holidays: GB-national}", "2027-03-29", False),
        ("{holidays: gb-National}", "2027-03-26", True),
        ("{holidays: CH-ZH}", "2027-03-26", True),
        ("{holidays: PL}", "2027-03-29", True),
        ("{holidays: DE-BY}", "2028-08-15", False),
        ("{holidays: DE-BY, categories: catholic}", "2028-08-15", True),
        ("{holidays: [PL, DE-BY], categories: [Catholic]}", "2028-01-06", True),
        ("{holidays: DE-BY, categories: catholic}", "2028-12-25", True),
    ],
)
def test_which_days_are_holidays(read, window, day, closed):
    assert bool(read(config(window)).config.jobs["a"].windows.at(at(f"{day}T06:00:00"))) == closed


@pytest.mark.parametrize(
    ("window", "error"),
    [
        ("{holidays: GB}", "write GB- and one of ENG, NIR, SCT, WLS, or GB-national"),
        ("{holidays: [PL, CH]}", "3: windows.w.holidays: the regions of CH have different holidays"),
        ("{holidays: DE-BY, categories: bank}", "has no category bank for DE-BY, only catholic, public, school"),
        ("{holidays: BV}", "has no dates for BV"),
        ("{days: sun, categories: bank}", "categories adds to holidays"),
    ],
)
def test_holidays_that_are_unclear_are_refused(errors, window, error):
    assert error in errors(config(window))


def test_a_last_good_config_keeps_the_national_days():
    loaded = load(Sources.of_text(config("{holidays: GB}")), lenient=True)
    assert len(loaded.tolerated) == 1 and loaded.config.jobs["a"].windows.at(at("2027-03-26T06:00:00"))


def test_the_coming_years_days_are_listed_with_those_left_out(read):
    taken, catholic, school = holidays.coming_year(
        read(config("{holidays: DE-BY}")).config.windows, at("2027-06-01T00:00:00")
    )
    assert "year: 2027-10-03 German Unity Day, " in taken and "2028-04-14 Good Friday" in taken
    assert "2027-05" not in taken and "2028-10" not in taken
    assert catholic.endswith("add catholic to categories: 2027-08-15 Assumption Day.")
    assert "2027-08-02 to 2027-09-13" in school


@pytest.mark.parametrize("region", ["LK", "IN-national", "NP"])
def test_a_year_with_no_dates_or_only_some_is_not_known(read, region):
    calendar = read(config(f"{{holidays: {region}, from: '05:00', to: '07:00'}}")).config.jobs["a"].windows
    assert calendar.unknown_holiday(at("2099-06-01T06:00:00")) == ("w", region)
    assert calendar.unknown_holiday(at("2099-06-01T08:00:00")) is None
    assert calendar.unknown_holiday(at("2026-06-01T06:00:00")) is None


def test_a_config_stays_valid_without_dates_for_its_year(read):
    assert read(config("{holidays: LK, from: 2099-01-01, to: 2099-12-31}")).config.jobs


def test_a_config_is_still_valid_once_the_dates_have_run_out(read, monkeypatch):
    monkeypatch.setattr("time.time", lambda: at("2099-01-05T06:00:00"))
    assert read(config("{holidays: LK}")).config.jobs


def clock(seconds):
    return f"'{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}'"


@pytest.mark.parametrize("key", ["skip_during", "quiet_during"])
def test_a_large_window_that_never_ends_is_searched_once_and_as_a_whole(errors, monkeypatch, key):
    edges = [*range(0, 86 * 1000, 86), 86400]
    periods = ", ".join(f"{{from: {clock(edges[n])}, to: {clock(edges[n + 1])}}}" for n in range(1000))
    others = "".join(f"  w{n}: {{days: sun}}\n" for n in range(30))
    jobs = "".join(f"  j{n}: {{command: x, schedule: '@daily', {key}: [w, w{n}]}}\n" for n in range(30))
    real, looks = windows._while_clock_reads, []

    def counted(*arguments):
        looks.append(1)
        assert len(looks) < 10 * windows.MOST_STEPS
        return real(*arguments)

    monkeypatch.setattr(windows, "_while_clock_reads", counted)
    assert f"jobs.j0.{key}: these windows" in errors(f"windows:\n  w: [{periods}]\n{others}jobs:\n{jobs}")


def test_windows_are_freed_without_the_cycle_collector(read, request):
    gc.disable()
    request.addfinalizer(gc.enable)
    job = read(config("[{days: sun}, {holidays: PL}]")).config.jobs["a"]
    job.windows.end(at("2027-01-03T12:00:00"))
    reference = weakref.ref(job.windows)
    del job
    assert reference() is None


@pytest.mark.parametrize(("last_year", "is_said"), [(2030, True), (2031, False)])
def test_the_list_of_the_coming_year_says_if_the_dates_end_within_it(last_year, is_said):
    calendar = Holidays("XX", lambda year: {date(year, 12, 1): "Feast"} if year <= last_year else {}, lambda _: {})
    closed = {"w": [windows.Period(zone=ZoneInfo("UTC"), holidays=(calendar,))]}
    listed = " ".join(holidays.coming_year(closed, datetime(2030, 6, 1, tzinfo=UTC).timestamp()))
    assert ("lacks the dates of XX for 2031" in listed) == is_said

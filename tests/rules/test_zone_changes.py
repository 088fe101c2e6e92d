"""Through changes of zone, a slot with a fixed time is known by its date and time on the wall clock."""

from collections import Counter
from datetime import UTC, datetime
from random import Random

import pytest

from quzenixd.core.model.events import ClockCorrected, RetryRequested
from quzenixd.core.model.reasons import DoneAhead, MovedToThePast
from tests.rules.record import Record

HOUR = 3600
MIDNIGHT = datetime(2027, 1, 5, tzinfo=UTC).timestamp()
WEST, FAR_WEST, EAST, FAR_EAST, INDIA = "Etc/GMT+1", "Etc/GMT+3", "Etc/GMT-1", "Etc/GMT-3", "Asia/Kolkata"


def at(hours):
    return MIDNIGHT + hours * HOUR


class Traveller:
    """Takes a job through time and zones, and notes what the wall clock read for each slot that ran or was missed."""

    def __init__(self, schedule, zone="UTC", since=0.01):
        self.record = Record(schedule="@manual").reload(at(since), schedule=schedule, timezone=zone)
        self.record.keys |= {"schedule": schedule, "grace_seconds": 300}
        self.now, self.ran, self.missed = at(since), [], {}

    def until(self, hours, code=0):
        while (slot := self.record.state.slots.next_after(self.now)) and slot <= at(hours):
            self.now = slot
            self.record.tick(slot)
            self._note(code)
        self.now = at(hours)
        return self

    def down_until(self, hours):
        self.now = at(hours)
        return self

    def move(self, zone, **keys):
        self.record.reload(self.now, timezone=zone, **keys)
        return self._note()

    def retry(self):
        refusal = self.record.send(self.now, RetryRequested, "ada")
        self._note()
        return refusal

    def times_run(self):
        return [reading[-5:] for reading in self.ran]

    def reading(self, slot):
        return f"{datetime.fromtimestamp(slot, self.record.job.timezone):%m-%d %H:%M}"

    def _note(self, code=0):
        for run in self.record.runs:
            if run.state == "running":
                reading = self.missed.get(run.key) or self.reading(run.scheduled_at)
                self.ran.append(reading)
                self.record.finish(self.now, code)
            elif isinstance(run.reason, MovedToThePast):
                self.missed.setdefault(run.id, self.reading(run.reason.slot))
        return self


@pytest.mark.parametrize(
    ("schedule", "hours", "zones", "times"),
    [
        ("0 9,10 * * *", 9.1, ["UTC", WEST], ["09:00", "10:00"]),
        ("0 9-12 * * *", 11.1, ["UTC", FAR_WEST], ["09:00", "10:00", "11:00", "12:00"]),
        ("0,30 9 * * *", 3.6, [INDIA, "Etc/GMT-5"], ["09:00", "09:30"]),
        ("0 0,23 * * *", 0.1, ["UTC", WEST], ["23:00"]),
        (["0 9 * * *", "0 10 * * *"], 9.1, ["UTC", WEST], ["09:00", "10:00"]),
    ],
)
def test_a_slot_that_has_run_does_not_run_again_at_the_instant_of_another(schedule, hours, zones, times):
    job = Traveller(schedule, zones[0], since=-0.5).until(hours).move(zones[1]).until(24.5)
    assert [time for time in job.times_run() if time != "00:00"] == times
    assert len(set(job.ran)) == len(job.ran) and not job.missed


def test_a_slot_that_lands_on_one_that_has_run_is_missed_at_its_own_time():
    job = Traveller("0 9,10 * * *").until(9.5).move(EAST)
    assert job.reading(job.record.runs[-1].scheduled_at) == "01-05 10:00" and job.retry() is None
    assert job.until(24).times_run() == ["09:00", "10:00"]


def test_a_slot_keeps_its_reading_if_daylight_saving_has_put_it_off():
    day = (datetime(2027, 3, 28, tzinfo=UTC).timestamp() - MIDNIGHT) / HOUR
    job = Traveller("30 2,3 * * *", "Europe/Berlin", since=day).until(day + 1.1).move("UTC").until(day + 12)
    assert job.times_run() == ["03:00", "03:30"]


@pytest.mark.parametrize("zone", [WEST, EAST, FAR_EAST, INDIA])
@pytest.mark.parametrize("schedule", ["0 * * * *", "0 0-23 * * *", "0,30 0-23 * * tue"])
def test_a_job_that_runs_in_every_hour_goes_on(schedule, zone):
    job = Traveller(schedule, since=8.5).until(9.1).move(zone).until(12.1)
    assert set(job.record.states()) == {"succeeded"}


@pytest.mark.parametrize(("schedule", "zone"), [("0 10-12 * * *", EAST), ("0 8-10 * * *", WEST)])
def test_an_edit_of_both_schedule_and_zone_that_keeps_the_instants_moves_nothing(schedule, zone):
    job = Traveller("0 9-11 * * *").until(9.5).move(zone, schedule=schedule).until(24)
    assert job.record.slots() == [(at(hours), 1, "succeeded") for hours in (9, 10, 11)]


def test_a_failed_slot_has_had_its_turn_although_a_later_one_was_missed():
    job = Traveller("0 9,10 * * *").until(9.5, code=1).down_until(10.5).move(FAR_WEST).until(24)
    assert job.times_run() == ["09:00", "10:00"]


def test_a_slot_stays_done_when_it_is_moved_again_after_its_new_time():
    job = Traveller("0 9 * * *").until(9.5).move(WEST).until(10.2)
    job.move("UTC").move(WEST).move(EAST).move(FAR_WEST).until(24)
    assert job.record.fates()[-1] == (at(12), 1, DoneAhead(at(9)))


def test_a_slot_that_waits_is_not_taken_for_the_one_that_lands_on_it():
    job = Traveller("0 9,10 * * *").until(9.5)
    job.record.given(free_permits=0).tick(at(10)).reload(at(10.1), timezone=WEST)
    assert job.record.given(free_permits=1).tick(at(10.2)).states() == ["succeeded", "running"]


def test_a_moved_slot_is_missed_at_its_new_time_and_has_its_grace_from_the_change():
    record = Traveller("0 9 * * *", since=-20).until(7).move(FAR_EAST).record
    assert record.fates()[1:] == [(at(6), 1, MovedToThePast(at(6)))]
    assert record.follow_until(at(8)).alerts == [(at(7) + 300, "opened")]


def test_a_missed_slot_that_comes_again_is_neither_owed_nor_for_retry():
    job = Traveller("0 9 * * *").until(7).move(FAR_EAST).until(7.01).move("UTC")
    assert job.retry() is not None and (job.record.state.debt, job.record.state.lost) == (None, 0)
    assert job.until(24).times_run() == ["09:00"] and not job.record.alerts


def test_so_is_one_that_fell_into_a_downtime():
    job = Traveller("0 9 * * *").down_until(9.5).move(WEST)
    assert job.retry() is not None
    assert job.until(24).times_run() == ["09:00"]


def test_a_missed_slot_is_not_taken_for_done_after_the_clock_is_set_back():
    record = Traveller("0 9,10 * * *").until(9.5).move(EAST).record
    assert record.on(at(4), ClockCorrected, 5.5 * HOUR).tick(at(9)).states()[-1] == "running"


ZONES = ["UTC", WEST, FAR_WEST, EAST, FAR_EAST, INDIA, "Etc/GMT-5", "Etc/GMT+11", "Etc/GMT-12", "Etc/GMT-14"]


@pytest.mark.parametrize("seed", range(25))
def test_each_reading_runs_at_most_once_and_is_run_or_reported(seed):
    random = Random(seed)
    first = random.randrange(24)
    hours = sorted({(first + step) % 24 for step in random.choices([0, 1, 2, 3, 12], k=random.randint(1, 4))})
    minutes = random.choice([[0], [30], [0, 30]])
    zones = random.sample(ZONES, 3)
    job = Traveller(f"{','.join(map(str, minutes))} {','.join(map(str, hours))} * * *", zones[0], since=-38.1)
    time = random.randrange(24) + 0.1
    for _ in range(6):
        time += random.choice([0.01, 0.01, 0.5, 1, 3])
        job.until(time).move(random.choice(zones))
        if random.random() < 0.3:
            job.retry()
    job.until(84)
    expected = {f"01-0{day} {hour:02}:{minute:02}" for day in (4, 5, 6, 7) for hour in hours for minute in minutes}
    assert max(Counter(job.ran).values()) == 1
    assert expected <= {*job.ran, *job.missed.values()}
    scheduled = [run.scheduled_at for run in job.record.runs if run.trigger == "schedule"]
    assert len(set(scheduled)) == len(scheduled), "the store takes one record for each instant"

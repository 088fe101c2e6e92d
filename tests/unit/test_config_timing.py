"""The keys that say when a job runs."""

from itertools import islice

import pytest

from quzenixd.core.calendar.windows import slots_outside
from quzenixd.text import policy
from quzenixd.text.formats import iso
from tests.sim.stage import at

TOP = "timezone: Europe/Berlin\ndefaults: {schedule: '0 6 * * *'}\n"


def with_window(window, job=""):
    return f"{TOP}windows:\n  w: {window}\njobs:\n  a: {{command: x, skip_during: w, {job}}}\n"


@pytest.mark.parametrize(
    ("window", "days"),
    [
        ("{days: [sat, Sunday]}", [23, 24, 27, 28]),
        ("{days: 'fri-mon'}", [23, 28, 29, 30]),
        ("{days: 'thu, fri'}", [25, 26, 27, 28]),
        ("{days: thu, from: 22:00, to: 7:00}", [23, 25, 26, 27]),
        ("{days: thu, from: '06:00'}", [24, 25, 26, 27]),
        ("{days: thu, to: '06:00'}", [23, 24, 25, 26]),
        ("{days: thu, from: '05:00', to: '05:00:01', timezone: UTC}", [24, 25, 26, 27]),
        ("[{dates: [2027-12-24, 2027-12-27]}, {holidays: de-by}]", [23, 28, 29, 30]),
        ("{from: 2027-12-24 06:00, to: '2027-12-26T06:00:00'}", [23, 26, 27, 28]),
        ("{to: 2027-12-27}", [27, 28, 29, 30]),
        ("{from: 2027-12-24, to: 2127-12-27}", [23, 27, 28, 29]),
    ],
)
def test_which_days_of_december_a_window_leaves(read, window, days):
    job = read(with_window(window)).config.jobs["a"]
    slots = islice(slots_outside(job.windows, job.slots, at("2027-12-23T00:00:00")), 4)
    assert [int(iso(slot)[8:10]) for slot in slots] == days


@pytest.mark.parametrize(
    ("window", "error"),
    [
        ("{}", "4: windows.w: this period is empty"),
        ("[]", "4: windows.w: a window has from 1"),
        ("sun", "4: windows.w: write `key: value`"),
        ("{from: '02:00', to: '02:00'}", "4: windows.w: this period is empty"),
        ("{from: 2027-03-07 06:00, to: 2027-03-06 20:00}", "4: windows.w: this period is empty"),
        ("{days: sun, dates: 2027-12-24}", "4: windows.w: this period is empty, because all its keys"),
        ("{from: 2027-03-07 06:00, to: '20:00'}", "4: windows.w: from and to are both"),
        ("{days: 0}", "4: windows.w.days: '0' will not do: write a day's name"),
        ("{days: []}", "4: windows.w.days: the list is empty"),
        ("{dates: 2027-02-30}", "4: windows.w.dates: '2027-02-30' will not do"),
        ("{from: '25:00'}", "4: windows.w.from: '25:00' will not do"),
        ("{holidays: XX}", "4: windows.w: holidays does not know XX: write a country's ISO code"),
        ("{holidays: DE-XX}", "4: windows.w: holidays does not know DE-XX: write DE- and one of BB,"),
        ("{day: sun}", "4: windows.w.day: unknown key; did you mean days?"),
        ("{from: '05:00', to: '07:00'}", "6: jobs.a.skip_during: these windows leave the job no slot at all"),
        ("{days: mon-sun}", "6: jobs.a.skip_during: these windows leave the job no slot at all"),
    ],
)
def test_a_bad_window_is_one_error_with_its_line(errors, window, error):
    (line,) = errors(with_window(window)).splitlines()
    assert line.startswith(f"config.yaml:{error}")


@pytest.mark.parametrize(
    ("jobs", "error"),
    [
        ("a: {command: x, after: dumb}", "5: jobs.a.after: there is no job dumb; did you mean dump?"),
        ("a: {command: x, after: a}", "5: jobs.a.after: these jobs form a circle (a after a)"),
        (
            "a: {command: x, after: b}\n  b: {command: x, after: a}",
            "5: jobs.a.after: these jobs form a circle (a after b after a)",
        ),
        ("a: {command: x, after: [dump, b]}", "5: jobs.a.after: a job follows one parent"),
        ("a: {command: x, after: dump, schedule: '@daily'}", "5: jobs.a.after: a job has a schedule or follows"),
        ("a: {command: x, skip_during: night}", "5: jobs.a.skip_during: unknown window night"),
        ("a: {command: x, schedule: []}", "5: jobs.a.schedule: the list is empty"),
        ("a: {command: x, schedule: ['@daily', '@manual']}", "5: jobs.a.schedule: '@manual' will not do"),
        ("a: {command: x, schedule: ['@daily', '61 * * * *']}", "5: jobs.a.schedule: '61 * * * *' will not do"),
        ("a: {command: x, schedule: '@at tomorrow'}", "5: jobs.a.schedule: '@at tomorrow' will not do: write a date"),
        ("a: {command: x, reject_output: ''}", "5: jobs.a.reject_output: it is empty"),
        ("a: {url: 'http://a/', expect_output: x}", "5: jobs.a.expect_output: this key does not apply"),
        ("a: {url: 'http://a/', min_duration_seconds: 30}", "5: jobs.a.min_duration_seconds: no attempt could succeed"),
    ],
)
def test_a_bad_job_is_one_error_with_its_line(errors, jobs, error):
    (line,) = errors(f"{TOP}jobs:\n  dump: {{command: x}}\n  {jobs}\n").splitlines()
    assert line.startswith(f"config.yaml:{error}")


@pytest.mark.parametrize(
    ("first", "words"), [("{command: x}", "at most 100 jobs"), ("{command: x, after: j9999}", "circle")]
)
def test_a_chain_of_ten_thousand_is_one_short_error(errors, first, words):
    jobs = "".join(f"  j{number}: {{command: x, after: j{number - 1}}}\n" for number in range(9999, 0, -1))
    (line,) = errors(f"{TOP}jobs:\n{jobs}  j0: {first}\n").splitlines()
    assert words in line and len(line) < 300


def test_a_changed_window_changes_its_jobs(read):
    before, same, after = (read(with_window(f"{{days: {day}}}")).config.jobs["a"] for day in ("sun", "Sunday", "sat"))
    assert before == same and before != after and before.digest != after.digest


@pytest.mark.parametrize(
    ("keys", "heading", "words"),
    [
        ("after: b", "Schedule", "After each success of b"),
        ("after: b", "Overlap", "The newest slot that finds the job busy waits"),
        ("schedule: '@at 2020-03-29 2:30'", "Next run", "Its time, 2020-03-29 03:00:00 CEST, has passed"),
        ("schedule: '@MANUAL'", "Schedule", "Only by hand"),
        ("schedule: ['@daily', '@every 5h']", "Schedule", "At 00:00; also: Every 5 h"),
        ("skip_during: w", "Windows", "Slots are skipped during w"),
        ("catch_up: all", "Overlap", "every slot that is at most 1 h old runs, in order"),
        ("reject_output: ERROR, min_duration_seconds: 5", "Checks", 'its output has "ERROR", or if it ends within 5 s'),
    ],
)
def test_check_says_it_in_words(read, keys, heading, words):
    config = read(f"{TOP}windows: {{w: {{days: sun}}}}\njobs:\n  b: {{command: x}}\n  a: {{command: x, {keys}}}").config
    assert words in policy.describe(config.jobs["a"], at("2027-01-04T12:00:00"), config.masker)[heading]


CHANNELS = "windows: {w: {days: sun}, always: {days: mon-sun}}\nchannels:\n  a: &c {type: webhook, url: 'http://a/'}\n"


@pytest.mark.parametrize(
    ("rest", "error"),
    [
        ("jobs: {j: {command: x, escalate: {after_seconds: 5m, notify: a}}}", "leaves no channel to be told first"),
        ("jobs: {j: {command: x, escalate: {after_seconds: 5m, notify: b}}}", "jobs.j.escalate: unknown channel b"),
        ("jobs: {j: {command: x, escalate: a}}", "jobs.j.escalate: write {after_seconds"),
        ("jobs: {j: {command: x, escalate: {notify: a}}}", "jobs.j.escalate: write {after_seconds"),
        ("jobs: {j: {command: x, escalate: {after: 5m, notify: a}}}", "did you mean after_seconds?"),
        ("jobs: {j: {command: x, quiet_during: always}}", "no alert would ever be sent"),
        ("  b: {<<: *c, quiet_during: night}", "channels.b.quiet_during: unknown window night"),
        ("daemon_notify: b", "daemon_notify: unknown channel b"),
        ("jobs: {a.b: &j {command: x, ping_url: 'http://p/{slug}'}, A-b: *j}", "A-b and a.b have the same slug"),
        ("jobs: {失敗: {command: x, ping_url: 'http://p/{slug}'}}", "has no letter that {slug} can use"),
    ],
)
def test_a_mistake_in_who_is_told_is_one_error(errors, rest, error):
    (line,) = errors(TOP + CHANNELS + rest).splitlines()
    assert error in line


def test_check_says_who_is_told_when_and_who_is_next(read):
    job = "jobs: {j: {command: x, quiet_during: w, escalate: {after_seconds: 30m, notify: b}}}"
    config = read(f"{TOP}{CHANNELS}  b: {{<<: *c, quiet_during: w}}\n{job}").config
    words = config.describe(config.jobs["j"], 0)
    assert words["Alerts"].startswith("To a, at once") and words["Escalates"].endswith("to b after 30 min.")
    assert words["Quiet"] == "Alerts wait during w. Alerts to b wait during w."

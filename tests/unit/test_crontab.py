import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from quzenixd.config.crontab import import_crontab
from quzenixd.config.load import load
from quzenixd.config.sources import Sources
from tests.support.site import ROOT

SAMPLE = (ROOT / "tests/data/sample.crontab").read_text()


def imported(text, system=False):
    result = import_crontab(text, system=system, owner="ada")
    return load(Sources.of_text(result.yaml)).config, result


def only_job(text, **options):
    (job,) = imported(text, **options)[0].jobs.values()
    return job


def test_variables_keep_their_meaning():
    job = only_job("MAILTO=\nPATH=$HOME/bin\nCRON_TZ=Japan\nTZ=UTC\n# Nightly backup\n0 3 * * * backup.sh")
    assert (job.notify, job.notify_on_output, job.timezone.key) == ((), False, "Japan")
    assert job.action.env == {"PATH": "$HOME/bin", "TZ": "UTC"}
    assert (job.description, job.idempotent, job.overlap) == ("Nightly backup", False, "allow")


def test_mail_follows_mailto_by_position():
    config, _ = imported('@daily first\nMAILTO="a@example.org, b@example.org"\n@daily second\nMAILTO=""\n@daily third')
    told = [[config.channels[name].to for name in job.notify] for job in config.jobs.values()]
    assert told == [[("ada",)], [("a@example.org", "b@example.org")], []]
    assert [job.notify_on_output for job in config.jobs.values()] == [True, True, False]


def test_a_system_crontab_has_a_user_column():
    job = only_job("17 *\t* * *\troot    cd / && run-parts --report /etc/cron.hourly", system=True)
    assert (job.name, job.action.user, job.action.command[:4]) == ("run-parts-cron-hourly", "root", "cd /")


def test_names_are_readable_unique_and_do_not_depend_on_position():
    lines = ["0 1 * * * nice -n 5 /opt/Backup.sh db >/dev/null", "0 2 * * * python3 /srv/sync.py", "0 3 * * * sync.py"]
    forward, backward = (imported("\n".join(order))[0].jobs for order in (lines, lines[::-1]))
    assert {name: job.schedule for name, job in forward.items()} == {
        name: job.schedule for name, job in backward.items()
    }
    assert [name.split(".")[0] for name in forward] == ["backup-db", "sync", "sync"]
    assert len(imported("@daily x\n@daily x")[0].jobs) == 2


def test_what_cannot_be_carried_over_is_named():
    config, result = imported(
        "61 * * * * late\nexport TOKEN=canary\n@daily test -x /bin/a && /bin/a\n* * * * *\n@daily \ufffd"
    )
    assert len(config.jobs) == 1 and result.unread == 4
    assert [note.split(":")[0] for note in result.notes[:5]] == [f"line {number}" for number in range(1, 6)]
    assert "guard" in result.notes[2] and "cron still runs the original" in result.notes[-1]
    assert "canary" not in "".join(result.notes)


@pytest.mark.parametrize("saved", [SAMPLE.replace("\n", "\r\n"), SAMPLE.rstrip(), SAMPLE.replace("\n", " \t\n")])
def test_the_sample_as_people_save_it(saved):
    assert imported(saved)[1] == imported(SAMPLE)[1]


PIECES = [
    "* * * * * ",
    "@reboot ",
    "MAILTO=",
    "SHELL=",
    "CRON_TZ=",
    "HOME=",
    "A=",
    "%",
    "\\",
    "${env:X}",
    "$${",
    "\n",
    "\n",
    "# ",
    "'",
    "root ",
    "null",
]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=14).map("".join), st.booleans())
def test_any_crontab_gives_a_valid_config_and_drops_no_line_silently(text, system):
    config, result = imported(text, system)
    entries = [line for line in text.replace("\r", "\n").split("\n") if line.lstrip(" \t").startswith(("*", "@"))]
    assert len(config.jobs) + result.unread >= len(entries)


def test_backslashes_and_percent_signs_as_debians_cron_reads_them():
    action = only_job(r"@daily echo 'a\\b' 'c\d' 'e\\\%f'%a\\b\c\%d%e\\%f").action
    assert (action.command, action.stdin) == (r"echo 'a\b' 'c\d' 'e\%f'", "a\\\\b\\c%d\ne\\%f\n")


def test_no_credential_gets_into_a_name_or_description():
    text = "# TOKEN=canary\n@daily redis-cli -a canary save\n@daily curl -fsS https://u:canary@hc.example/canary"
    config, _ = imported(text)
    assert [(job.name, job.description) for job in config.jobs.values()] == [
        ("redis-cli", None),
        ("curl-hc-example", None),
    ]


@pytest.mark.parametrize(
    ("line", "note"),
    [
        ("@daily cd /x && [ -f y ] && ./z", "guard"),
        ("@daily /usr/bin/test -e /x && foo", "guard"),
        ("@daily [[ -e /x ]] && foo", "guard"),
        ("@daily test -x /usr/sbin/anacron || { cd / && run-parts /etc/cron.daily; }", None),
        ("@daily dump >$(date +%F).sql", "a bare %"),
        ("*/90 * * * * foo", "as */60"),
    ],
)
def test_lines_that_may_not_do_what_their_author_thinks(line, note):
    notes = [text for text in imported(line)[1].notes if text.startswith("line 1")]
    assert [note in text for text in notes] == ([True] if note else [])

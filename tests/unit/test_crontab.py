import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from quzenixd.config.crontab.importer import import_crontab
from quzenixd.config.load import load
from quzenixd.config.sources import Sources
from quzenixd.core import variables
from quzenixd.core.calendar.parsing import slug
from quzenixd.errors import BadConfig
from quzenixd.execution.environment import ALWAYS_SET
from tests.support.site import ROOT

SAMPLE = (ROOT / "tests/data/sample.crontab").read_text()


def imported(text, system=False):
    result = import_crontab(text, system=system, owner="ada", root=Path("/no/such"))
    return load(Sources.of_text(result.yaml)).config, result


def only_job(text, **options):
    (job,) = imported(text, **options)[0].jobs.values()
    return job


def values(job):
    assignments = job.action.assignments or [variables.assignment(*each) for each in job.action.env.items()]
    return variables.assign(assignments, dict.fromkeys(ALWAYS_SET, "set"))


def test_what_cron_took_as_text_stays_text():
    plain = {"A": "$PATH:${PATH}:$$HOME", "B": "$A $C pa$$word ${UNSET} ${env:X} $${X}", "C": "$B$C"}
    config, _ = imported("".join(f"{name}={value}\n@daily {name.lower()}\n" for name, value in plain.items()))
    assert values(config.jobs["c"]) == plain | {"PATH": "/usr/bin:/bin"}


@pytest.mark.parametrize(
    ("files", "has_path"),
    [
        ({"lib/systemd/system/cron.service": "ExecStart=/usr/sbin/cron -f $EXTRA_OPTS"}, True),
        ({"lib/systemd/system/cron.service": "ExecStart=/usr/sbin/cron -f -P $EXTRA_OPTS"}, False),
        (
            {"lib/systemd/system/cron.service": "ExecStart=/usr/sbin/cron -f", "etc/default/cron": 'EXTRA_OPTS="-P"'},
            False,
        ),
        ({"etc/os-release": "ID=ubuntu"}, False),
    ],
)
def test_the_path_is_the_one_that_cron_gave(tmp_path, files, has_path):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    result = import_crontab("@daily a\nPATH=/own\n@daily b", system=False, owner="ada", root=tmp_path)
    paths = [job.action.env.get("PATH") for job in load(Sources.of_text(result.yaml)).config.jobs.values()]
    assert paths == ["/usr/bin:/bin" if has_path else None, "/own"]


def test_it_needs_no_c_parts_of_pyyaml():
    script = "import yaml; del yaml.CSafeDumper; from quzenixd.cli.main import main; main()"
    command = [sys.executable, "-c", script, "import-crontab"]
    assert "command: a" in subprocess.run(command, input="@daily a", capture_output=True, text=True).stdout


def test_variables_keep_their_meaning():
    job = only_job("MAILTO=\nPATH=$HOME/bin\nCRON_TZ=Japan\nTZ=UTC\n# Nightly backup\n0 3 * * * backup.sh")
    assert (job.notify, job.notify_on_output, job.timezone.key) == ((), False, "Japan")
    assert values(job) == {"PATH": "$HOME/bin", "TZ": "UTC"}
    assert (job.description, job.idempotent, job.overlap) == ("Nightly backup", False, "allow")


def test_mail_follows_mailto_by_position():
    config, _ = imported('@daily first\nMAILTO="a@example.org, b@example.org"\n@daily second\nMAILTO=""\n@daily third')
    told = [[config.channels[name].to for name in job.notify] for job in config.jobs.values()]
    assert told == [[("ada",)], [("a@example.org", "b@example.org")], []]
    assert [job.notify_on_output for job in config.jobs.values()] == [True, True, False]


def test_a_command_still_gets_the_addresses_that_the_crontab_set():
    job = only_job('MAILTO=ops@example.org\nMAILFROM=cron@example.org\n@daily df | mail -s disks "$MAILTO"')
    assert (values(job)["MAILTO"], values(job)["MAILFROM"]) == ("ops@example.org", "cron@example.org")


def test_a_job_that_will_tell_nobody_has_a_note_although_others_have_mail():
    notes = import_crontab('@daily first\nMAILTO=""\n@daily second', system=False, owner="ada").notes
    assert [note for note in notes if "nobody is told" in note] == [
        "line 3: MAILTO names nobody, so nobody is told when it fails. To hear of failures only, remove its notify"
    ]


def test_a_system_crontab_has_a_user_column():
    job = only_job("17 *\t* * *\troot    cd / && run-parts --report /etc/cron.hourly", system=True)
    assert (job.name, job.action.user, job.action.command[:4]) == ("run-parts-cron-hourly", "root", "cd /")


def test_names_are_readable_unique_and_do_not_depend_on_position():
    lines = ["0 1 * * * nice -n 5 /opt/Backup.sh db >/dev/null", "0 2 * * * python3 /srv/sync.py", "0 3 * * * sync.py"]
    forward, backward = (imported("\n".join(order))[0].jobs for order in (lines, lines[::-1]))
    assert {name: job.schedule for name, job in forward.items()} == {
        name: job.schedule for name, job in backward.items()
    }
    assert list(forward) == ["backup-db", "sync-0200", "sync-0300"]
    assert len(imported("@daily x\n@daily x")[0].jobs) == 2


def test_what_cannot_be_carried_over_is_named():
    config, result = imported(
        "61 * * * * late -pcanary\nexport TOKEN=canary\n@daily a && test -s b && c\n* * * * *\n@daily \ufffd"
    )
    assert len(config.jobs) == 1 and result.unread == 4
    assert [note.split(":")[0] for note in result.notes[:5]] == [f"line {number}" for number in range(1, 6)]
    assert "when all is well" in result.notes[2] and "cron still runs the original" in result.notes[-1]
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
    " && ",
    "test x",
    "flock -n l ",
    "-n ",
    "\x85",
]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=14).map("".join), st.booleans())
def test_any_crontab_gives_a_valid_config_and_drops_no_line_silently(text, system):
    config, result = imported(text, system)
    entries = [line for line in text.replace("\r", "\n").split("\n") if line.lstrip(" \t").startswith(("*", "@"))]
    assert len(config.jobs) + result.unread >= len(entries) and all(slug(name) == name for name in config.jobs)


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
        ("@daily [[ -d /x ]] && foo", "changed: a false guard"),
        ("@daily deploy-user /opt/a", "pass --system"),
        ("@daily pgrep anacron || { cd / && run-parts /etc/cron.daily; }", None),
        ("@daily dump >$(date +%F).sql", "a bare %"),
        ("*/90 * * * * foo", "as */60"),
    ],
)
def test_lines_that_may_not_do_what_their_author_thinks(line, note):
    notes = [text for text in imported(line)[1].notes if text.startswith("line 1")]
    assert [note in text for text in notes] == ([True] if note else [])


@pytest.mark.parametrize(
    ("text", "system", "named"),
    [
        ("*/5 * * * * * /opt/a", False, "six time fields"),
        ("*/5 * * * * * root /opt/a", True, "six time fields"),
        ("0 0 12 ? * MON-FRI /opt/a", False, "six time fields"),
        ("1 5 cron.daily run-parts --report /etc/cron.daily", False, "anacrontab"),
        ("@monthly 15 id run-parts /etc/cron.monthly", True, "anacrontab"),
        ("*/5 * * * * deploy /opt/a\n0 3 * * * deploy cd /srv && ./b", False, "pass --system"),
        ("0 3 * * * root run-parts /x\n0 4 * * * deploy /opt/a", False, "pass --system"),
        ("@daily deploy bundle exec rake a\n@daily deploy bin/b", False, "pass --system"),
        ("0 3 * * * php /srv/a.php", True, "leave out --system"),
        ("0 3 * * * curl https://example.org", True, "leave out --system"),
        ("0 3 * * * -x /opt/a", False, "an option"),
        ("CRON_TZ=Asia/Tokyo 5 9 * * * /opt/a", False, "`timezone`"),
    ],
)
def test_another_format_is_refused_by_name(text, system, named):
    config, result = imported(text, system)
    assert not config.jobs and result.unread == text.count("\n") + 1
    assert all(named in note for note in result.notes[: result.unread])


def test_programs_with_a_path_after_them_are_no_users():
    config, result = imported("@daily php8.2 /a.php\n@daily a-tool sync /a\n@daily a-tool exec b\n@daily . /x; y")
    assert len(config.jobs) == 4 and not [note for note in result.notes if note.startswith("line")]


@pytest.mark.parametrize(
    ("times", "schedule", "enabled", "note"),
    [
        ("0 23-1 * * *", "0 23-1 * * *", False, "never ran"),
        ("0 3 * * fri-mon", "0 3 * * fri-mon", False, "never ran"),
        ("0 22-2,12 * * *", "0 12 * * *", True, "left out"),
        ("0 3 1 * 5-1", "0 3 1 * *", True, "left out"),
        ("0~30 2 * * *", "H(0-30) 2 * * *", True, "H(0-30)"),
        ("~ ~5 * * *", "H H(0-5) * * *", True, "H(0-5)"),
        ("0 0 31 2 *", "@manual", True, "@manual"),
    ],
)
def test_times_mean_what_they_meant_to_cron(times, schedule, enabled, note):
    config, result = imported(f"{times} /opt/a")
    assert (config.jobs["a"].schedule, config.jobs["a"].enabled) == (schedule, enabled)
    assert note in result.yaml.partition("# Note:")[2] and note in "".join(result.notes)


@pytest.mark.parametrize(
    ("schedule", "mend"),
    [("0~30 2 * * *", r"H\(0-30\)"), ("CRON_TZ=Asia/Tokyo 5 9 * * *", "`timezone`"), ("0 0 31 2 *", "@manual")],
)
def test_the_same_habits_in_a_config_get_their_mend(schedule, mend):
    with pytest.raises(BadConfig, match=mend):
        load(Sources.of_text(f"jobs: {{a: {{schedule: '{schedule}', command: x}}}}"))


def test_cronies_options_and_addresses():
    config, _ = imported("MAILTO=ops@example.org\nMAILFROM=cron-$USER@example.org\n-0 3 * * * -n /opt/a\n@daily /opt/b")
    (mail,) = config.channels.values()
    assert (mail.to, mail.from_) == (("ops@example.org",), "cron-ada@example.org")
    assert [(job.action.command, job.notify, job.notify_on_output) for job in config.jobs.values()] == [
        ("/opt/a", ("mail",), False),
        ("/opt/b", ("mail",), True),
    ]
    (mail,) = imported("MAILTO=ops@example.org, $NOBODY\nMAILFROM=$NOBODY\n@daily a")[0].channels.values()
    assert mail.to == ("ops@example.org",)


def test_a_server_and_a_long_sleep_are_not_overdue_and_crons_variables_come_along():
    server = only_job("@reboot /opt/server")
    assert min(server.timeout_seconds, server.warn_after_seconds) > 50 * 365 * 86400
    assert server.action.env_file == ("-/etc/environment", "-/etc/default/locale")
    assert only_job("@daily perl -e 'sleep int(rand(43200))' && renew").warn_after_seconds == 43200 + 3600
    assert only_job("@daily sleep 5; renew 90000").warn_after_seconds is None


NAMES = {
    "test -x /usr/bin/certs && perl -e 'sleep int(rand(600))' && certs -q renew": "certs",
    "if [ $(date +\\%d) -le 7 ]; then /usr/share/raid/check-array --all; fi": "check-array",
    "/bin/bash -l -c 'cd /srv/shop && RAILS_ENV=production bundle exec rake orders:expire --silent'": "orders-expire",
    "cd /srv/blog && bundle exec rake db:clean": "db-clean-blog",
    "cd /srv/wiki && bundle exec rake db:clean": "db-clean-wiki",
    "flock -n /run/a.lock timeout 5m /srv/app/manage.py send_mail": "send_mail",
    "php -d memory_limit=1G /var/www/cloud/cron.php": "cloud-cron",
    "echo start; /opt/Größe.sh": "grosse",
    "MYSQL_PWD=canary mysqldump shop &>>log": "mysqldump-shop",
    "/opt/fetch.sh ada:Canary1": "fetch",
    "echo canary | sudo -S /opt/rotate.sh": "rotate",
    "rbenv exec bundle exec rake s3:sync": "s3-sync",
    "bash -l -c 'cd /app && bin/rails runner -e production '\\''User.purge'\\'''": "user-purge",
    "docker exec -u www-data cloud php cron.php": "cloud-php",
    "curl -s https://hc.example.org/start; mkdir -p /b && bash -euo pipefail /opt/save.sh": "save",
    "(flock -n 9 && python3 -u /opt/report.py) 9>lock": "report",
    "/opt/备份": "job",
}


def test_names_are_those_that_a_person_would_give_and_valid_slugs():
    config, _ = imported("".join(f"@daily {command}\n" for command in NAMES))
    assert list(config.jobs) == list(NAMES.values())

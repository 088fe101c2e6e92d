"""Lines that are alike get names that stay theirs, or a pause and a history would pass to another line."""

import pytest

from quzenixd.config.crontab.names import Line, names_for


def named(commands):
    return dict(zip(commands, names_for([Line(each, "0 4 * * *", "root") for each in commands]), strict=True))


@pytest.mark.parametrize("form", ["curl http://h/t/{}/cron", "curl 'http://h/cron?tenant={}'", "bill --for={}"])
def test_no_name_passes_to_another_line_when_one_is_removed(form):
    commands = [form.format(tenant) for tenant in ("acme", "globex", "initech")]
    before, after = named(commands), named(commands[1:])
    assert len(set(before.values())) == 3 and after.items() <= before.items()


@pytest.mark.parametrize(
    ("form", "is_shown"), [("http://h/t/{}/cron", True), ("http://h/cron/{}", False), ("http://h/cron?key={}", False)]
)
def test_a_tenants_folder_is_in_the_name_and_what_may_be_a_key_is_not(form, is_shown):
    names = named([f"curl {form.format(word)}" for word in ("acmeinc", "globex")])
    assert ("acmeinc" in " ".join(names.values())) == is_shown


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ('curl -fsS "$APP/cron.php?token=k7f3a9c2e1b8d4"', "curl-cron-php"),
        ("curl $APP/cron?password=a/hunter", "curl-cron"),
        ("curl $PING/0b1f6f0c-3f0e-4a53-9d55-7a3c1f0e2b11", "curl"),
        ("wget $APP/cron/K7f3a9c2", "wget"),
        ("tar cf /backup/www2.tar /srv", "tar-cf"),
        ("gzip /backup/db01.sql", "gzip-db01-sql"),
    ],
)
def test_an_address_that_starts_with_a_variable_gives_no_key_to_the_name(command, name):
    assert named([command]) == {command: name}

"""Connecting to a real PostgreSQL: its URL, TLS, several hosts and a pooler."""

import os

import pytest

from tests.support.postgres import PASSWORD, Pgbouncer, find_pgbouncer
from tests.support.servers import Proxy, Silent
from tests.support.site import EACH_SECOND, NEVER_SOON

TICK = {"tick": {"schedule": EACH_SECOND, "command": "true"}}


@pytest.fixture
def refusal(site):
    def refusal(url):
        error = site.write(database=url, jobs=TICK).cli("serve", code=78, seconds=40).stderr
        assert PASSWORD not in error
        return error

    return refusal


@pytest.fixture
def pooled(postgres, keep):
    if not find_pgbouncer():
        pytest.skip("pgbouncer is not installed (on Debian: apt install pgbouncer)")
    return lambda mode: postgres.url(postgres.new_database(), keep(Pgbouncer(postgres, mode)).port)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda url: url.replace(PASSWORD, PASSWORD + "x"), "refused the user or the password"),
        (lambda url: url.replace(PASSWORD, f"[{PASSWORD}]"), "refused the user or the password"),
        (lambda url: url.replace(PASSWORD, f"a/b?{PASSWORD}"), "cannot be read"),
        (lambda url: url + "_missing", "no database of that name"),
        (lambda url: url.replace("@127.0.0.1:", "@127.0.0.1:port"), "cannot be read"),
        (lambda url: url + "?sslmode=" + PASSWORD, "sslmode can only be"),
        (lambda url: url + "?sslmode=require", "does not offer TLS"),
        (lambda url: url + "?sslmode=verify-full&sslrootcert=/no/such", "sslrootcert names cannot be read"),
        (lambda url: url + "?channel_binding=require", "channel_binding"),
        (lambda url: url + "?connect_timeout=soon", "connect_timeout"),
        (lambda url: url + "?sslmode=disable&pool_timeout=5", "the URL's option pool_timeout"),
        (lambda url: url + "?statement_timeout=" + PASSWORD, "the URL's option statement_timeout"),
    ],
)
def test_a_wrong_url_gives_a_clear_error_without_the_password(refusal, database, spoil, message):
    assert message in refusal(spoil(database))


def test_the_options_that_hosted_services_hand_out(site, database):
    options = "connect_timeout=10&channel_binding=prefer&keepalives=1&options=-c%20search_path%3Dpublic"
    site.serve(database=f"{database}?{options}", jobs=TICK).wait("run_finished")


def test_a_password_with_brackets_works_as_it_does_for_psql(site, postgres):
    postgres.query("postgres", "CREATE USER bracketed PASSWORD 'a[bc]d@e'")
    name = postgres.new_database("OWNER bracketed")
    site.serve(database=f"postgresql://bracketed:a[bc]d@e@127.0.0.1:{postgres.port}/{name}")
    assert site.json("status")["nodes"]


def test_tls_trusts_the_systems_certificates_and_nothing_else(site, refusal, own_postgres, certificates):
    url = own_postgres.url(own_postgres.new_database())
    site.env = {"HOME": str(site.folder)}
    for options in ("sslmode=verify-full", "sslrootcert=system"):
        assert "certificate is not trusted" in refusal(f"{url}?{options}")
    site.serve(database=f"{url}?sslmode=verify-full&sslrootcert={certificates.ca_file}").stop()
    site.env["SSL_CERT_FILE"] = certificates.ca_file
    for options in ("sslmode=verify-full", "sslrootcert=system", "sslmode=verify-full&sslrootcert=system"):
        site.serve(database=f"{url}?{options}")
        sql = "SELECT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'quzenixd'"
        assert {row[0] for row in own_postgres.query("postgres", sql)} == {True}
        site.stop()
    assert "is not trusted" in refusal(url.replace("127.0.0.1", "localhost") + "?sslmode=verify-full")


@pytest.mark.slow
def test_a_silent_host_and_a_standby_give_way_to_the_next(site, database, keep, own_postgres):
    name = database.rpartition("/")[2]
    own_postgres.query("postgres", f"CREATE DATABASE {name}")
    own_postgres.query("postgres", f"ALTER DATABASE {name} SET default_transaction_read_only = on")
    silent = keep(Silent().start())
    hosts = f"@127.0.0.1:{silent.port},127.0.0.1:{own_postgres.port},"
    site.serve(database=database.replace("@", hosts) + "?connect_timeout=2", jobs=TICK).wait("run_finished")
    assert site.history("tick") and silent.connections == 1


def test_a_database_that_cannot_hold_utf_8_is_refused_before_it_is_touched(site, refusal, postgres):
    name = postgres.new_database("ENCODING 'LATIN1' TEMPLATE template0")
    assert "encoding is LATIN1" in refusal(postgres.url(name))
    assert "encoding is LATIN1" in site.write(database=postgres.url(name)).cli("check", "--database", code=78).stderr
    assert not postgres.query(name, "SELECT 1 FROM pg_tables WHERE schemaname = 'public'")


@pytest.mark.parametrize("encoding", ["UTF8", "SQL_ASCII"])
def test_what_a_job_prints_or_is_called_is_never_an_outage(site, postgres, hook, encoding):
    url = postgres.url(postgres.new_database(f"ENCODING '{encoding}' TEMPLATE template0"))
    job = {"schedule": NEVER_SOON, "command": r"printf '✗\0\351'; false"}
    site.write(database=url, jobs={"é": job}, channels={"hook": hook.channel})
    site.cli("wrap", "b", "--", os.fsdecode(b"caf\xe9"), code=127, seconds=40)
    site.start().cli("start", "é")
    site.wait("alert_sent")
    assert hook.events() == ["failed"] * 2 and "✗" in hook.accepted[1]["text"]
    assert site.history("é") and not site.events("database_failed")


def test_a_pooler_in_session_mode_works_and_its_refusals_are_named(site, refusal, pooled):
    url = pooled("session")
    assert "refused the user or the password" in refusal(url.replace(PASSWORD, PASSWORD + "x"))
    assert "refused the user or the password" in refusal(url.replace("//quzenixd", "//stranger"))
    assert "the URL's option search_path" in refusal(url + "?search_path=public")
    for count in (1, 3):
        site.serve(database=url, jobs=TICK).wait("run_finished", count)
        assert site.history("tick")
        site.stop()
    assert not site.events("database_failed")


@pytest.mark.parametrize("mode", ["transaction", "statement"])
def test_a_pooler_in_another_mode_is_named(refusal, pooled, mode):
    assert "pool_mode = session" in refusal(pooled(mode))


def test_a_missing_extra_is_named(site, refusal):
    (site.folder / "asyncpg.py").write_text("raise ImportError")  # found first, in the working folder
    assert "[postgres]" in refusal("postgresql://127.0.0.1:1/x")


def test_a_database_that_is_down_at_the_start_is_waited_for(site, postgres, keep):
    proxy = keep(Proxy(postgres.port))
    site.write(database=postgres.url(postgres.new_database(), proxy.port)).start(ready=False).wait("database_failed")
    proxy.start()
    site.wait("daemon_started")

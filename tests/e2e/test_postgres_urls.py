"""A database URL leads where it leads psql."""

import asyncio
import os
import subprocess

import pytest

from quzenixd.errors import Unavailable
from quzenixd.store import postgres_address
from quzenixd.store.postgres import Postgres
from tests.support.postgres import PASSWORD, find_programs
from tests.support.servers import Server

WHERE = "SELECT current_database() || ' ' || current_user || ' ' || current_setting('search_path')"
# {port} is the server's, and {dead} one that refuses. Each has variables, and whether it leads anywhere.
CASES = [
    ("{login}@127.0.0.1/one?port={port}", {"PGPORT": "{dead}"}, True),
    ("{login}@127.0.0.1:{dead}/one?port={port}", {}, True),
    ("{login}@127.0.0.1:{port}/one?port={dead}", {}, False),
    ("{login}@127.0.0.1:{port}/?dbname=two", {}, True),
    ("{login}@127.0.0.1:{port}/one?dbname=two", {}, True),
    ("{login}@127.0.0.1:{port}/", {"PGDATABASE": "two"}, True),
    ("{login}@127.0.0.1:{port}/?dbname=one&db%6Eame=two", {}, True),
    ("{login}@127.0.0.1:{port}/a+b%2Fc", {}, True),
    ("{login}@127.0.0.1:{port}?dbname=a+b%2Fc", {}, True),
    ("{login}@127.0.0.1:{port}/one?user=other&password=p%26ss+1", {}, True),
    ("other:p%26ss+1@127.0.0.1:{port}/one?dbname=", {"PGDATABASE": "two"}, True),
    ("{login}@127.0.0.1:{port}/one?password=wrong", {}, False),
    ("quzenixd@127.0.0.1:{port}/one", {"PGPASSWORD": PASSWORD}, True),
    ("{login}@%2Fnowhere:{port}/one?host=127.0.0.1", {}, True),
    ("{login}@127.0.0.1:{port}/one?host=/nowhere", {}, False),
    ("{login}@:{port}/one", {"PGHOST": "127.0.0.1"}, True),
    ("{login}@127.0.0.1:/one", {"PGPORT": "{port}"}, True),
    ("{login}@localhost:{port}/one?hostaddr=127.0.0.1", {}, True),
    ("{login}@127.0.0.1,127.0.0.1/one?port={dead},{port}", {}, True),
    ("{login}@/one?host=/nowhere,127.0.0.1&port={port}", {}, True),
    ("{login}@127.0.0.1/one?port={port},{port}", {}, False),
    ("{login}@127.0.0.1/one?port=many", {}, False),
    ("{login}@127.0.0.1:{port}/one?ssl=true", {}, False),
    ("{login}@127.0.0.1:{port}/one?options=-csearch_path%3Dmine", {}, True),
    ("?service=shop", {"PGPORT": "{dead}"}, True),
    ("127.0.0.1/one", {"PGSERVICE": "shop", "PGPORT": "{dead}"}, True),
    ("{login}@127.0.0.1:{port}/one?service=missing", {}, False),
]


@pytest.fixture(scope="module")
def server(postgres):
    postgres.query("postgres", "CREATE USER other PASSWORD 'p&ss+1'")
    for name in ("one", "two", "other", "a+b/c"):
        postgres.query("postgres", f'CREATE DATABASE "{name}"')
    return postgres


async def where_we_arrive(url):
    try:
        connection = Postgres(postgres_address.parse(url), 60)
        await connection.begin(write=False)
    except Unavailable:
        return ""
    ((place,),) = await connection.fetch(WHERE)
    await connection.close()
    return place


@pytest.mark.parametrize(("rest", "variables", "connects"), CASES)
def test_a_url_means_what_it_means_to_psql(server, keep, monkeypatch, tmp_path, rest, variables, connects):
    facts = {"login": f"quzenixd:{PASSWORD}", "port": server.port, "dead": keep(Server()).port}
    services = tmp_path / "services"
    services.write_text(f"[shop]\nhost=127.0.0.1\nport={server.port}\ndbname=two\nuser=other\npassword=p&ss+1\n")
    for name in [name for name in os.environ if name.startswith("PG")]:
        monkeypatch.delenv(name)
    for name, value in (variables | {"PGSERVICEFILE": str(services), "PGSYSCONFDIR": str(tmp_path)}).items():
        monkeypatch.setenv(name, value.format(**facts))
    url = "postgresql://" + rest.format(**facts)

    psql = subprocess.run([find_programs() / "psql", "-XAtw", "-c", WHERE, url], capture_output=True, text=True)
    assert (psql.returncode == 0) == connects, psql.stderr
    assert asyncio.run(where_we_arrive(url)) == psql.stdout.strip()


@pytest.mark.parametrize(
    ("rest", "names"),
    [
        ("db/one?port=5433", ["port"]),
        ("db/one?port=5432&sslmode=require", []),
        ("me@db/?dbname=two&user=you", ["dbname", "user"]),
        ("/one?host=/run/postgresql&port=5433&user=me", []),
    ],
)
def test_the_parameters_that_2_0_0_passed_over_are_known(rest, names):
    assert postgres_address.overriding(f"postgresql://{rest}") == names

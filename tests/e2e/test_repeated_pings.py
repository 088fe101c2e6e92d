"""A client that got no answer sends its ping again."""

from concurrent.futures import ThreadPoolExecutor
from urllib.request import urlopen

import pytest

KEY = "k" * 16


@pytest.mark.parametrize("shared", [False, True])
def test_a_ping_counts_once_in_a_burst_and_across_a_restart(site, request, shared):
    def ping(rid, signal=""):
        with urlopen(f"{site.url}/ping/{KEY}{signal}?rid={rid}") as answer:
            assert answer.read() == b"OK"

    jobs = {"dump": {"schedule": "@manual", "ping_key": KEY}, "copy": {"after": "dump", "command": "true"}}
    site.serve(
        jobs=jobs, web={"listen": "127.0.0.1:0"}, database=request.getfixturevalue("database") if shared else None
    )
    first, second = "x" * 70 + "1", "x" * 70 + "2"
    with ThreadPoolExecutor(8) as clients:
        list(clients.map(ping, [first] * 8))
    site.wait("run_finished", job="copy")
    ping(second, "/1")
    site.stop()

    site.start()
    for rid, signal in ((first, ""), (second, "/1"), (first, "/start")):
        ping(rid, signal)
    assert [run["state"] for run in site.history("dump")] == ["succeeded", "failed"]
    assert len(site.events("attempt_started", job="copy")) == 1

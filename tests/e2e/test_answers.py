"""What a complete answer is: the same as for curl, and the same for jobs, pings and channels."""

import gzip
import shutil
import subprocess
import zlib

import pytest

from tests.support.raw_http import CLOSE, RESET, RawTarget
from tests.support.waiting import wait_for

OK = b"HTTP/1.1 200 OK\r\n"
DONE = b"Content-Length: 4\r\n\r\ndone"
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n4\r\ndone\r\n"


def encoded(encoding, body):
    return [OK + b"Content-Encoding: %s\r\nContent-Length: %d\r\n\r\n%s" % (encoding, len(body), body)]


EMPTY = {
    "204-with-body": [b"HTTP/1.1 204 No Content\r\n" + DONE],
    "204-with-chunks": [b"HTTP/1.1 204 No Content\r\n" + CHUNKED + b"0\r\n\r\n"],
    "204-with-only-a-length": [b"HTTP/1.1 204 No Content\r\nContent-Length: 4\r\n\r\n"],
    "more-than-nothing": [OK + b"Content-Length: 0\r\n\r\ndone"],
}
WITH_BODY = {
    "more-bytes": [OK + DONE + b"<!-- and a warning -->\n"],
    "more-bytes-then-close": [OK + b"Connection: close\r\n" + DONE + b"more\r\n", CLOSE],
    "more-bytes-after-chunks": [OK + CHUNKED + b"0\r\n\r\nmore\r\n"],
    "a-second-answer": [OK + DONE + b"HTTP/1.1 500 No\r\nContent-Length: 0\r\n\r\n"],
    "many-headers": [OK + b"Set-Cookie: a=b\r\n" * 1400 + DONE],
    "long-header": [OK + b"X: " + b"y" * 90_000 + b"\r\n" + DONE],
    "odd-headers": [OK + b"X Powered By: \x01\xe9\r\nA : b\r\n: c\r\nD: e\r\n folded\r\n" + DONE],
    "length-twice": [OK + b"Content-Length: 4\r\n" + DONE],
    "length-and-chunks": [OK + b"Content-Length: 2\r\n" + CHUNKED + b"0\r\n\r\n"],
    "identity": [OK + b"Transfer-Encoding: identity\r\n" + DONE, CLOSE],
    "trailer": [OK + CHUNKED + b"0\r\nX: y\r\n\r\n"],
    "bare-line-feeds": [b"HTTP/1.1 200\nContent-Length: 4\n\ndone"],
    "until-close": [b"HTTP/1.0 200 OK\r\n\r\ndo", b"ne", CLOSE],
    "whole-then-reset": [OK + b"Connection: close\r\n" + DONE, RESET],
    "interim": [b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: x\r\n\r\n" + OK + DONE],
    "byte-by-byte": [bytes([byte]) for byte in OK + DONE],
    "gzip": encoded(b"gzip", gzip.compress(b"do") + gzip.compress(b"ne")),
    "deflate": encoded(b"deflate", zlib.compress(b"done")),
    "bare-deflate": encoded(b"deflate", zlib.compress(b"done", wbits=-15)),
    "not-gzip": encoded(b"gzip", b"done"),
    "not-gzip-in-parts": [OK + b"Content-Encoding: gzip\r\n" + DONE[:-3], DONE[-3:]],
    "not-brotli": encoded(b"br", b"done"),
}
CUT_BODY = {
    "short": [OK + b"Content-Length: 9\r\n\r\ndone", CLOSE],
    "until-reset": [b"HTTP/1.0 200 OK\r\n\r\ndo", RESET],
    "no-last-chunk": [OK + CHUNKED, CLOSE],
    "bad-chunk": [OK + CHUNKED + b"zz\r\n"],
}
NO_ANSWER = {
    "bad-length": [OK + b"Content-Length: -4\r\n\r\ndone"],
    "nothing": [CLOSE],
    "ssh": [b"SSH-2.0-OpenSSH\r\n"],
    "no-status": [b"HTTP/1.1 OK\r\n" + DONE],
    "only-interim": [b"HTTP/1.1 100 Continue\r\n\r\n", CLOSE],
    "endless-head": [OK + b"X: y\r\n" * 100_000],
}
COMPLETE = EMPTY | WITH_BODY
ANSWERS = COMPLETE | CUT_BODY | NO_ANSWER


@pytest.fixture
def raw(keep):
    return keep(RawTarget(ANSWERS).start())


def test_curl_takes_the_same_answers_for_complete(raw):
    if not shutil.which("curl"):
        pytest.skip("curl is not installed (on Debian: apt install curl)")

    def succeeds(name):
        command = ["curl", "-q", "-fs", "--noproxy", "*", "-m", "20", f"{raw.url}/{name}"]
        return subprocess.run(command, capture_output=True).returncode == 0

    assert set(filter(succeeds, ANSWERS)) == set(COMPLETE)


def test_jobs_pings_and_channels_take_a_complete_answer(site, raw):
    jobs = {name: {"url": f"{raw.url}/{name}/job", "ping_start_url": f"{raw.url}/{name}/ping"} for name in ANSWERS}
    channels = {name: {"type": "webhook", "url": f"{raw.url}/{name}/hook"} for name in ANSWERS}
    jobs["nothing"]["notify"] = list(channels)
    defaults = {"schedule": "@every 2s", "max_retries": 0, "notify": []}
    site.serve(jobs=jobs, channels=channels, defaults=defaults, daemon_notify=[])
    attempts = {name: site.wait("attempt_finished", job=name) for name in ANSWERS}
    assert {name: each["outcome"] for name, each in attempts.items()} == {
        name: "success" if name in COMPLETE else "connection" for name in ANSWERS
    }
    outputs = {run["job"]: run["attempts"][0]["output"] for run in site.json("history", "-n", 999) if run["attempts"]}
    assert {outputs[name] for name in WITH_BODY} == {"done"}

    # To a ping or an alert, the status is the answer.
    for name in COMPLETE | CUT_BODY:
        site.wait("alert_sent", channel=name)
        assert raw.paths.count(f"/{name}/hook") == 1
    wait_for(lambda: {event["channel"] for event in site.events("alert_failed")} == set(NO_ANSWER))
    wait_for(lambda: {event["job"] for event in site.events("ping_failed")} >= set(NO_ANSWER))
    assert {event["job"] for event in site.events("ping_failed")} == set(NO_ANSWER)


def test_a_body_that_cannot_be_read_to_its_end_is_no_success(site, keep):
    packed = gzip.compress(b"done, but: Fatal error")
    answers = {
        "cut": [OK + b"Content-Encoding: gzip\r\n\r\n" + packed[:20], CLOSE],
        "cut-before-a-proxy": encoded(b"gzip", packed[:20]),
        "cut-deflate": encoded(b"deflate", zlib.compress(b"done, but: Fatal error")[:12]),
        "damaged": encoded(b"gzip", packed[:12] + bytes(9) + packed[21:]),
        "twice": encoded(b"gzip, gzip", gzip.compress(packed)),
        "brotli": encoded(b"br", b"\x1b\x15\x00"),
        "zstd": encoded(b"zstd", b"\x28\xb5\x2f\xfd"),
        "mislabelled": encoded(b"br", b"done"),
        "no-coding": encoded(b"UTF-8", b"done"),
    }
    raw = keep(RawTarget(answers).start())
    jobs = {name: {"url": f"{raw.url}/{name}/job", "reject_output": "Fatal error"} for name in answers}
    jobs["zstd"] = {"url": f"{raw.url}/zstd/job", "expect_body": "done", "method": "POST", "max_retries": 1}
    jobs["mislabelled"] = {"url": f"{raw.url}/mislabelled/job", "expect_body": "done"}
    site.serve(jobs=jobs, defaults={"schedule": "@manual", "max_retries": 0})
    site.cli("start", "*")
    site.wait("attempt_finished", len(jobs))

    runs = {run["job"]: run for run in site.json("history", "-n", 99)}
    readable = {"twice": "output", "mislabelled": "success", "no-coding": "success"}
    outcomes = {name: run["attempts"][0]["outcome"] for name, run in runs.items()}
    assert outcomes == dict.fromkeys(answers, "connection") | readable
    assert "Accept-Encoding" in runs["brotli"]["attempts"][0]["cause"]
    assert runs["zstd"]["state"] == "failed"  # its work may be done, so it waits for no retry

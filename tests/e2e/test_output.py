"""All of the output: kept, bounded, and marked wherever it is cut."""

import asyncio
import os
import re
import shutil
import subprocess
import time

import pytest
from aiohttp import web

from tests.support.client import get
from tests.support.site import NEVER_SOON
from tests.support.waiting import wait_for

DEFAULTS = {"schedule": NEVER_SOON, "cwd": "."}
GAP = re.compile(r"\[([\d,]+) bytes are left out here\]\n")


def numbers(last):
    return "".join(f"{number}\n" for number in range(1, last + 1))


def kept_bytes(site):
    return sum(path.stat().st_size for path in site.state.glob("output/*/*"))


def finish(site, name):
    before = len(site.events("run_finished"))
    site.cli("start", name)
    site.wait("run_finished", before + 1)


def test_a_long_output_is_kept_whole_and_whatever_shows_a_part_says_so(site, hook):
    jobs = {
        "a": {"command": "seq 1000000; exit 1"},
        "b": {"command": "seq 3000 | sed s/$/-of-a-report/", "notify_on_output": True},
    }
    site.serve(
        jobs=jobs, defaults=DEFAULTS, channels={"hook": hook.channel}, web={"listen": "127.0.0.1:0", "token": "t" * 20}
    )
    finish(site, "a")
    finish(site, "b")
    (run,), whole = site.history("a"), numbers(1_000_000)
    (attempt,), command = run["attempts"], f"quzenixd output a --run {run['id'][:8]}"
    assert (attempt["output"], attempt["output_bytes"]) == (whole[-16384:], len(whole))
    failed, printed = wait_for(lambda: hook.accepted[1:] and hook.accepted)
    page = get(f"{site.url}/jobs/a", token="t" * 20).text
    for text in (attempt["output_note"], failed["text"], " ".join(site.json("why", "a")["sentences"])):
        assert command in text
    assert "6.9 MB come before this" in page and "The whole output (6.9 MB)" in page
    assert "quzenixd output b --run" in printed["text"] and "Output:\n…" in printed["text"]
    assert site.cli(*command.split()[1:]).stdout == whole
    site.stop()
    assert site.cli("output", "a").stdout == whole
    assert site.cli("output", "a", "--tail", 50_000).stdout == whole[len(numbers(950_000)) :]


def test_past_max_output_the_start_and_the_end_are_kept_and_run_still_prints_all(site):
    site.serve(jobs={"a": {"command": "seq 4000000", "max_output": "1MB"}}, defaults=DEFAULTS)
    whole = numbers(4_000_000)
    running = site.spawn("run", "a")
    site.wait("job_output")
    time.sleep(3)  # the reader's pause, which is longer than a run with no reader is waited for
    assert running.stdout.read() == whole
    site.cli("restart")
    start, missing, end = GAP.split(site.cli("output", "a").stdout)
    assert whole.startswith(start[:-1]) and whole.endswith(end) and min(len(start), len(end)) > 350_000
    assert len(whole) - int(missing.replace(",", "")) in (len(start + end), len(start + end) - 1)
    assert kept_bytes(site) <= 1_000_008


def test_a_run_that_nobody_reads_is_not_held_up_for_good(site):
    site.serve(jobs={"a": {"command": "seq 2000000"}}, defaults=DEFAULTS)
    stalled = site.spawn("run", "a")
    site.wait("run_finished", state="succeeded")
    assert stalled.stdout.read() == numbers(2_000_000)


def test_raw_bytes_and_earlier_attempts(site):
    job = {
        "command": r"printf '\033[1m\377\r%s' $QUZENIXD_ATTEMPT; exit 75",
        "max_retries": 1,
        "retry_delay_seconds": 0,
    }
    finish(site.serve(jobs={"a": job}, defaults=DEFAULTS), "a")
    assert site.cli("output", "a").stdout == "\ufffd\n2"
    raw = site.spawn("output", "a", "--attempt", 1, "--raw", text=False)
    assert raw.communicate()[0] == b"\x1b[1m\xff\r1"
    assert "has made 2 attempts" in site.cli("output", "a", "--attempt", 3, code=1).stderr


def test_past_the_total_successes_go_before_failures_and_the_oldest_first(site):
    jobs = {name: {"command": f"seq 100000; exit {int(name == 'bad')}"} for name in ("bad", "old", "new", "newest")}
    site.serve(jobs=jobs, defaults=DEFAULTS, max_output_total="2MB")
    for name in jobs:
        finish(site, name)
    wait_for(lambda: len(list(site.state.glob("output/*"))) == 3)
    assert [name for name in jobs if GAP.match(site.cli("output", name).stdout)] == ["old"]
    assert site.cli("output", "old").stdout.endswith("\n100000\n")


def test_a_file_goes_with_its_record_also_with_no_daemon(site):
    site.write(defaults={"keep_runs": 1})
    for _ in range(3):
        site.cli("wrap", "a", "--", "seq", "100000")
    assert [path.name.split(".")[2] for path in site.state.glob("output/*")] == [run["id"] for run in site.history("a")]
    assert site.cli("output", "a").stdout == numbers(100_000)


@pytest.mark.parametrize("adopted", [False, True])
def test_output_leaves_the_end_of_the_disk_free_and_fails_no_job(site, mounted, adopted):
    mounted(site.state, "-t", "tmpfs", "-o", "size=40m,mode=700", "tmpfs")
    command = "until [ -e go ]; do sleep 0.05; done; seq 10000000"
    site.serve(jobs={"a": {"command": command}, "b": {"command": "seq 100000"}}, defaults=DEFAULTS).cli("start", "a")
    if adopted:
        site.cli("restart")
    (site.folder / "go").touch()
    site.wait("run_finished", state="succeeded")
    assert site.cli("output", "a", "--tail", 1).stdout == "10000000\n" and not site.events("database_failed")
    assert shutil.disk_usage(site.state).free > 10_000_000
    finish(site, "b")
    assert site.cli("output", "b").stdout == numbers(100_000)


def test_a_result_that_a_full_disk_cannot_take_is_kept_until_it_can(site, mounted):
    mounted(site.state, "-t", "tmpfs", "-o", "size=20m,mode=700", "tmpfs")
    job = {"command": "echo $$ >pid; until [ -e go ]; do sleep 0.05; done; seq 100000; touch ended; exit 3"}
    site.serve(jobs={"a": job}, defaults=DEFAULTS).cli("start", "a")
    wait_for(lambda: site.lines("pid"))
    subprocess.run(["cp", "/dev/zero", site.state / "filler"], capture_output=True)
    site.kill()
    (site.folder / "go").touch()
    wait_for((site.folder / "ended").exists)
    (site.state / "filler").unlink()
    assert site.start().wait("attempt_finished")["exit_code"] == 3


def test_a_response_can_be_followed_as_it_comes_and_its_cut_is_marked(site, target):
    async def slowly(request):
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(b"first\n")
        while not (site.folder / "go").exists():
            await asyncio.sleep(0.05)
        await response.write(b"x" * 100_000)
        return response

    target.answers["/slow"] = slowly
    running = site.serve(jobs={"a": {"url": f"{target.url}/slow"}}, defaults=DEFAULTS).spawn("run", "a")
    assert running.stdout.readline() == "first\n"
    (site.folder / "go").touch()
    assert running.stdout.read() == "x" * 16378 + "\n[83,622 bytes are left out here]\n"
    assert "first 16 KB of 100 KB" in site.history("a")[0]["attempts"][0]["output_note"]


def test_what_root_keeps_in_another_users_folder_is_theirs_and_follows_no_link(as_root, site):
    site.write().state.mkdir(mode=0o700)
    os.chown(site.state, 1234, 1234)
    site.cli("wrap", "a", "--", "seq", "100000")
    assert {path.stat().st_uid for path in site.state.rglob("*")} == {1234} and kept_bytes(site)
    (site.state / "output").rename(site.folder / "elsewhere")
    (site.state / "output").symlink_to(site.folder / "elsewhere")
    site.cli("wrap", "a", "--", "seq", "100000")
    assert len(list(site.folder.glob("elsewhere/*"))) == 1

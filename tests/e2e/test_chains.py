"""Chains, reruns and checks on output, with the real daemon."""

import os
import time

import pytest
import yaml
from aiohttp import web

from quzenixd.text.formats import iso
from tests.support.postgres import find_programs
from tests.support.servers import Mailbox
from tests.support.site import EACH_SECOND, NEVER_SOON
from tests.support.waiting import wait_for

NIGHTLY = """
jobs:
  dump:
    schedule: "@manual"
    env_file: shop.env
    command: |
      pg_dump --format=custom --file=next.part "$DATABASE_URL"
      mv next.part "$QUZENIXD_SCHEDULED_AT.dump"
  verify: {after: dump, command: pg_restore --list "./$QUZENIXD_SCHEDULED_AT.dump", expect_output: TABLE DATA}
  copy: {after: verify, command: cp "$QUZENIXD_SCHEDULED_AT.dump" ../shop/}
  prune: {after: copy, command: find . -name '*.dump' -mtime +14 -delete}
"""


@pytest.mark.parametrize("on_postgres", [False, True], ids=["sqlite", "postgres"])
def test_the_nightly_backup_fails_at_its_first_step_and_one_retry_finishes_the_slot(site, postgres, keep, on_postgres):
    box, shop = keep(Mailbox().start()), postgres.new_database()
    postgres.query(shop, "CREATE TABLE orders (id int)")
    config = yaml.safe_load(NIGHTLY)
    for folder in ("dumps", "shop"):
        (site.folder / folder).mkdir()
    old = site.folder / "dumps/old.dump"
    old.touch()
    os.utime(old, (0, 0))
    (site.folder / "shop.env").write_text(f"DATABASE_URL={postgres.url('no_such_database')}\n")

    config["channels"] = {"mail": box.channel}
    config["defaults"] = {"cwd": "dumps", "env": {"PATH": f"{find_programs()}:{os.environ['PATH']}"}}
    config |= {"database": postgres.url(postgres.new_database())} if on_postgres else {}
    dump = config["jobs"]["dump"]
    site.serve(**config)
    dump["schedule"] = f"@at {iso(round(time.time()) + 5)}"
    site.reload(**config)

    site.wait("slot_skipped", job="prune")
    mail = wait_for(lambda: box.mails)[0]
    assert "Held back: verify, copy, prune" in mail.get_content() and "no_such_database" in mail.get_content()
    assert old.exists() and "dump is failing" in " ".join(site.cli("status", "prune").stdout.split())
    assert "held back, because dump failed" in " ".join(site.cli("history", "prune").stdout.split())
    assert "those of dump" in site.cli("next", "prune").stdout

    (site.folder / "shop.env").write_text(f"DATABASE_URL={postgres.url(shop)}\n")
    site.cli("retry", "dump", "-f")
    assert site.wait("run_finished", job="prune")["state"] == "succeeded"
    (copied,) = (site.folder / "shop").iterdir()
    slots = {run["scheduled_at"] for run in site.json("history")}
    assert not old.exists() and b"orders" in copied.read_bytes() and slots == {copied.stem}
    wait_for(lambda: box.mails[1:])
    assert [mail["Subject"].split(" on ")[0] for mail in box.mails] == ["dump failed", "dump recovered"]

    assert "has finished" in site.cli("rerun", "dump", "--at", copied.stem, "-f").stderr
    assert [run["state"] for run in site.history("prune")] == ["skipped", "succeeded", "succeeded"]


def test_rerun_follows_a_range_to_its_end_or_its_failure(site):
    job = {"schedule": EACH_SECOND, "cwd": ".", "command": "test -e mended && echo $QUZENIXD_SCHEDULED_AT >>slots"}
    site.serve(jobs={"a": job}).wait("run_finished", 3)
    first, second, third = (run["scheduled_at"] for run in site.history("a")[:3])
    assert "failed at" in site.cli("rerun", "a", "--from", first, "--to", third, "-f", code=1).stderr
    site.reload(jobs={"a": job | {"schedule": NEVER_SOON}})
    (site.folder / "mended").touch()
    assert site.json("rerun", "a", "--from", first, "--to", third, "--dry-run")["slots"] == [first, second, third]
    assert "3 of 3" in site.cli("rerun", "a", "--from", first, "--to", third, "-f").stderr
    assert site.lines("slots")[-3:] == [first, second, third]
    site.cli("rerun", "a", code=2)


def test_reload_says_that_a_one_off_came_too_late(site):
    site.serve().write(jobs={"a": {"schedule": "@at 2020-01-01 00:00", "command": "true"}})
    assert "a: the time 2020-01-01 00:00:00 UTC had already passed" in site.cli("reload").stderr
    assert "had already passed" not in site.cli("reload").stderr


@pytest.mark.parametrize("disabled", [False, True])
def test_reload_says_that_a_removed_or_disabled_job_is_still_running(site, disabled):
    job = {"schedule": "@manual", "command": "sleep 600"}
    asking = job | {"only_if": f"touch {site.folder}/asked; sleep 50"}
    site.serve(jobs={"old": job, "idle": job, "asking": asking}).cli("start", "old", "asking")
    site.wait("attempt_started", job="old")
    wait_for((site.folder / "asked").exists)
    said = site.write(jobs={"old": job | {"enabled": False}} if disabled else {"new": job}).cli("reload").stderr
    assert "old is no longer scheduled, but it is still running" in said and said.count("still running") == 1
    site.cli("cancel", "old")
    site.wait("run_finished", job="old")


FAR_INSIDE = "head -c 300000 /dev/zero; printf ERR; sleep 0.2; printf OR; head -c 300000 /dev/zero"


@pytest.mark.parametrize(
    ("keys", "outcome", "cause"),
    [
        ({"command": FAR_INSIDE, "reject_output": ["nope", "ERROR"]}, "output", 'the output has "ERROR"'),
        ({"command": FAR_INSIDE, "expect_output": "ERROR"}, "success", "exit code 0"),
        ({"command": "echo DONE", "expect_output": "d.*ne"}, "output", 'the output does not have "d.*ne"'),
        ({"command": "echo ERROR; exit 3", "reject_output": "ERROR"}, "exit_code", "exit code 3"),
        (
            {"command": "echo $TOKEN", "env": {"TOKEN": "hunter22"}, "reject_output": "hunter22"},
            "output",
            'the output has "***"',
        ),
    ],
)
def test_a_text_is_found_across_reads_and_past_max_output(site, keys, outcome, cause):
    site.write(jobs={"a": {"schedule": "@manual", "max_output": 0} | keys}).cli(
        "run", "a", code=int(outcome != "success")
    )
    (attempt,) = site.history("a")[0]["attempts"]
    assert (attempt["outcome"], attempt["cause"]) == (outcome, cause)


def test_a_response_and_a_command_that_ends_with_no_daemon_are_checked_too(site, target):
    target.answers["/"] = lambda _: web.Response(text="x" * (2 << 20) + "Fatal error")
    command = "touch began; until test -e go; do sleep 0.05; done; echo Fatal error"
    jobs = {"call": {"url": target.url}, "held": {"command": command, "cwd": "."}}
    site.serve(jobs=jobs, defaults={"schedule": "@manual", "reject_output": "Fatal error"}).cli("start", "held")
    assert 'the output has "Fatal error"' in site.cli("run", "call", code=1).stderr
    wait_for((site.folder / "began").exists)
    site.kill()
    (site.folder / "go").touch()
    assert site.start().wait("attempt_finished", job="held")["outcome"] == "output"

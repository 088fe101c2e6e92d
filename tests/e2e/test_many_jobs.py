"""Verbs on many jobs, values and the record of actions, through the real command and the real API."""

import json
import re
import subprocess

from tests.support import client
from tests.support.site import NEVER_SOON

TOKEN = "a-token-for-these-tests"
DEFAULTS = {"schedule": NEVER_SOON, "cwd": "."}
MODE = {"MODE": {"default": "due", "choices": ["due", "all"]}}


def test_each_result_is_reported_and_the_exit_code_covers_them_all(site):
    jobs = {
        "a-1": {"command": "printf one"},
        "a-2": {"command": "echo two; test -e fixed"},
        "slow": {"command": "sleep 60", "only_if": "true", "needs": "a-1"},
    }
    site.env["SUDO_USER"] = "ada"
    site.serve(jobs=jobs, defaults=DEFAULTS)
    assert "no job matches z*" in site.cli("start", "a-1", "z*", code=1).stderr
    site.cli("start", "a-1", "", code=2)
    assert site.cli("run", "a-*", code=1).stdout == "onetwo\n"
    assert site.cli("output", "a-*").stdout == "==> a-1 <==\none\n==> a-2 <==\ntwo\n"
    assert [story.split("\n")[0] for story in site.cli("why", "a-*").stdout.split("\n\n")] == ["a-1", "a-2"]
    remark = "A slot runs only if a-1 has succeeded and its condition says go."
    assert site.cli("next", "slow").stdout.endswith(f"{remark}\n")
    assert "1 of 2 succeeded. Not these: a-2." in site.cli("start", "a-*", "-f", code=1).stderr
    site.cli("start", "slow")
    busy = site.cli("start", "slow", "a-1", code=75)
    assert busy.stdout == "a-1: started\n1 job started, 1 not\n" and "slow" in busy.stderr
    assert [each["job"] for each in site.json("why", "a-*")["results"]] == ["a-1", "a-2"]
    assert list(site.json("next", "*-?", "slow")) == list(site.json("check", "a-*", "slow")["jobs"]) == list(jobs)
    site.cli("cancel", "slow")
    site.write(jobs=jobs | {"new": {"command": "true"}}, defaults=DEFAULTS).cli("reload")
    site.stop()

    (site.folder / "fixed").touch()
    assert "a-2 runs here" in site.cli("retry", "--failing", "-f").stderr
    actions = [(each["by"], each["action"], each["job"], each["note"]) for each in site.json("actions")]
    assert actions[:2] == [("ada", "retry", "a-2", None), ("ada", "reload", None, "4 jobs on here; added new")]
    assert actions[-1] == ("ada", "serve", None, "3 jobs on here")
    assert re.search(r"ada used `reload` at .*: the job was added", site.json("why", "new")["sentences"][-1])


def test_with_no_daemon_start_says_that_the_children_wait(site):
    site.write(jobs={"a": {"command": "true"}, "b": {"after": "a", "command": "true"}}, defaults=DEFAULTS)
    assert "The jobs after a wait for a daemon: b." in site.cli("start", "a").stderr
    site.cli("start", "a", "-f", code=75)


def test_values_and_many_jobs_through_the_command_and_the_api(site):
    job = {"command": "echo $QUZENIXD_ITEM $MODE >>ran", "params": MODE, "for_each": ["a", "b"]}
    site.serve(jobs={"t-${item}": job}, defaults=DEFAULTS, web={"listen": "127.0.0.1:0", "token": TOKEN})

    def post(verb, **body):
        return client.post(f"{site.url}/api/v1/{verb}", json.dumps(body), token=TOKEN)

    assert "write one of due, all" in site.cli("run", "t-*", "--set", "MODE=some", code=2).stderr
    assert [post("start", jobs="t-*", set=bad).status for bad in ({"MODE": 1}, "MODE=all", {"X": ""})] == [400] * 3
    assert (post("pause", jobs=[]).status, post("start", jobs=["z*"]).status, site.lines("ran")) == (400, 404, [])
    site.cli("run", "t-a", "--set", "MODE=all")
    assert post("start", jobs=["t-b"], set={"MODE": "all"}, wait=30).status == 200
    assert site.lines("ran") == ["a all", "b all"]
    assert "MODE=all" in site.cli("history", "t-b").stdout
    assert post("jobs/t-a/pause").status == 200
    some = post("jobs/t-*/start")
    assert (some.status, [each["ok"] for each in some.json["results"]]) == (409, [False, True])
    newest_first = client.get(f"{site.url}/api/v1/jobs/t-b/actions", token=TOKEN).json
    assert [each["note"] for each in newest_first] == [None, "--set MODE=all"]


def test_a_run_that_its_condition_skips_is_no_success(site):
    defaults = DEFAULTS | {"only_if": "echo the disk is away; false"}
    site.serve(
        jobs={"a": {"command": "touch ran"}, "b": {"command": "touch ran", "wait_seconds": 600}}, defaults=defaults
    )
    assert site.cli("run", "a", "b", code=75).stderr.count("the disk is away") == 2
    assert "the disk is away" in site.cli("start", "a", "-f", code=1).stderr
    assert "the disk is away" in site.cli("wrap", "w", "--", "touch", "ran", code=75).stderr
    site.cli("rerun", "a", "--at", site.history("a")[1]["scheduled_at"], "-f", code=1)
    waiting = site.spawn("start", "b", "-f")
    assert waiting.stderr.readline().startswith("b waits: its condition said not now")
    site.cli("cancel", "b")
    assert waiting.wait(30) == 1
    site.stop()
    site.cli("start", "a", "-f", code=75)
    assert not (site.folder / "ran").exists()


def test_retry_accept_goes_on_with_the_children_and_does_not_repeat_the_work(site):
    jobs = {
        "dump": {"command": "echo dumped; head -c $(cat size) /dev/zero >out", "expect_file": "out"},
        "copy": {"after": "dump", "command": "echo copied"},
    }
    site.serve(jobs=jobs, defaults=DEFAULTS)
    for size, code in (("9000", 0), ("9", 1)):
        (site.folder / "size").write_text(size)
        site.cli("start", "dump", "-f", code=code)
    assert site.cli("retry", "dump", "--accept", "-f").stdout == "copied\n"
    assert site.json("actions", "dump")[0]["note"] == "--accept"


def test_a_thousand_long_names_can_be_given_and_a_verdict_has_a_line_of_its_own(site):
    items = [f"{number:080}" for number in range(1000)]
    site.serve(jobs={"t-${item}": {"command": "printf ok", "for_each": items}}, defaults=DEFAULTS)
    names = [f"t-{item}" for item in items]
    assert len(site.json("status", *names)["jobs"]) == 1000
    assert "no job typo" in site.cli("cancel", *names, "typo", code=1).stderr
    assert site.spawn("run", names[0], stderr=subprocess.STDOUT).stdout.readline() == "ok\n"

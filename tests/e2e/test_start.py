"""`start`, `retry` and `-f`, with real processes."""

import signal
from concurrent.futures import ThreadPoolExecutor

from tests.support import client
from tests.support.site import NEVER_SOON
from tests.support.waiting import wait_for

TOKEN = "a-token-for-these-tests"
DEFAULTS = {"schedule": NEVER_SOON, "cwd": ".", "retry_delay_seconds": 0.2}


def test_two_people_who_retry_at_once_pay_once(site):
    site.serve(jobs={"payout": {"command": "test -e fixed && echo $QUZENIXD_RUN_ID >>paid"}}, defaults=DEFAULTS)
    site.cli("start", "payout", "-f", code=1)
    (site.folder / "fixed").touch()
    calls = [site.spawn("retry", "payout", "-f") for _ in range(2)]
    assert sorted(call.wait(60) for call in calls) in ([0, 1], [0, 75])
    assert "nothing to retry" in site.cli("retry", "payout", code=1).stderr
    assert site.lines("paid") == [site.history("payout")[0]["id"]]


def test_one_idempotency_key_starts_one_run_across_a_kill_and_wait_gives_the_result(site):
    jobs = {
        "a": {"command": "echo ran >>ran; until [ -e go ]; do sleep 0.05; done"},
        "b": {"after": "a", "command": "test -e fine"},
    }
    site.serve(jobs=jobs, defaults=DEFAULTS, web={"listen": "127.0.0.1:0", "token": TOKEN})

    def start(key, wait):
        return client.post(f"{site.url}/api/v1/jobs/a/start?wait={wait}", token=TOKEN, headers={"Idempotency-Key": key})

    first = start("deploy-1", 0.1)
    assert (first.status, first.json["progress"]["state"]) == (202, "running")
    wait_for(lambda: site.lines("ran"))
    site.kill()
    (site.folder / "go").touch()
    site.start()
    again = start("deploy-1", 30)
    assert (again.status, again.json["run_id"], site.lines("ran")) == (424, first.json["run_id"], ["ran"])
    assert [step["state"] for step in again.json["progress"]["steps"]] == ["succeeded", "failed"]
    (site.folder / "fine").touch()
    assert start("deploy-2", 30).status == 200 and start("", 0).status == 400


def test_following_gives_the_result_of_all_retries_and_the_whole_chain(site):
    jobs = {
        "dump": {"command": "echo dumped"},
        "copy": {"after": "dump", "command": "echo try $QUZENIXD_ATTEMPT; [ $QUZENIXD_ATTEMPT = 2 ] || exit 75"},
        "prune": {"after": "copy", "command": "test -e fine && echo pruned"},
    }
    site.serve(jobs=jobs, defaults=DEFAULTS)
    failed = site.cli("start", "dump", "-f", code=1)
    assert failed.stdout == "dumped\ntry 1\ntry 2\n" and "prune did not succeed: exit code 1" in failed.stderr
    (site.folder / "fine").touch()
    assert site.cli("retry", "prune", "-f").stdout == "pruned\n"
    assert site.cli("start", "dump", "-f").stdout == "dumped\ntry 1\ntry 2\npruned\n"
    site.cli("pause", "prune", "--forever")
    assert "prune did not run: paused" in site.cli("start", "dump", "-f", code=1).stderr


def test_following_a_retry_goes_past_a_failed_attempt_and_fails_with_the_next_step(site):
    jobs = {
        "dump": {"command": "test -e fixed || exit 1; [ $QUZENIXD_ATTEMPT = 2 ] || exit 75"},
        "copy": {"after": "dump", "command": "test -e fine"},
    }
    site.serve(jobs=jobs, defaults=DEFAULTS).cli("start", "dump", "-f", code=1)
    (site.folder / "fixed").touch()
    assert "copy did not succeed" in site.cli("retry", "dump", "-f", code=1).stderr
    (site.folder / "fixed").unlink()
    site.cli("start", "dump", "-f", code=1)
    for name in ("fixed", "fine"):
        (site.folder / name).touch()
    site.cli("retry", "dump", "-f")


def test_ctrl_c_stops_only_the_watching(site):
    command = "echo began; until [ -s go ]; do sleep 0.05; done; exit $(cat go)"
    site.serve(jobs={"a": {"command": command}}, defaults=DEFAULTS)
    for verb, code, state in (("start", "1", "failed"), ("retry", "0", "succeeded")):
        follower = site.spawn(verb, "a", "-f")
        assert follower.stdout.readline() == "began\n"
        follower.send_signal(signal.SIGINT)
        assert follower.wait(30) == 130
        (site.folder / "go").write_text(code)
        site.wait("run_finished", state=state)
        (site.folder / "go").unlink()


def test_a_wait_outlasts_a_reload_that_renames_its_job(site):
    job = {"command": "echo began; until [ -e go ]; do sleep 0.05; done; sleep 3.5"}
    top = {"defaults": DEFAULTS, "web": {"listen": "127.0.0.1:0", "token": TOKEN}}
    site.serve(jobs={"a": job, "b": job}, **top)
    follower = site.spawn("start", "b", "-f")
    assert follower.stdout.readline() == "began\n"
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(client.post, f"{site.url}/api/v1/jobs/a/start?wait=60", token=TOKEN)
        site.wait("job_output", job="a")
        site.write(jobs={f"new-{name}": job | {"renamed_from": name} for name in "ab"}, **top).cli("reload")
        (site.folder / "go").touch()
        assert (answer.result().status, follower.wait(30)) == (200, 0)


def test_following_a_rerun_fails_if_a_step_did_not_run(site):
    site.serve(jobs={"a": {"command": "true"}, "b": {"after": "a", "command": "true"}}, defaults=DEFAULTS)
    site.cli("start", "a", "-f")
    site.cli("pause", "b", "--forever")
    slot = site.history("a")[0]["scheduled_at"]
    assert "a step did not run" in site.cli("rerun", "a", "--at", slot, "-f", code=1).stderr

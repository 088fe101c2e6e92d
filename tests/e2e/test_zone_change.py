"""A run reads its slot in one zone, whatever a reload does between its attempts."""

from tests.support.site import NEVER_SOON


def test_a_later_attempt_gets_the_slot_as_the_first_did_and_a_new_run_gets_the_new_zone(site):
    command = 'echo "$QUZENIXD_SCHEDULED_AT" >>slots; test -e mended && echo x >"made$(tail -1 slots | tail -c 7)"'
    job = {"schedule": NEVER_SOON, "command": command, "cwd": str(site.folder), "expect_file": "made${slot:%:z}"}
    job |= {"max_retries": 1, "retry_on": [1], "retry_delay_seconds": "1h"}
    site.serve(jobs={"a": job | {"timezone": "UTC"}}).cli("start", "a")
    site.wait("attempt_finished")
    (site.folder / "mended").touch()
    site.reload(jobs={"a": job | {"timezone": "Asia/Kolkata"}})
    site.cli("retry", "a", "-f")
    site.cli("start", "a", "-f")
    assert [run["trigger"] for run in site.history("a")] == ["start", "start"]
    first, second, third = (site.folder / "slots").read_text().split()
    assert first == second and first.endswith("+00:00") and third.endswith("+05:30")

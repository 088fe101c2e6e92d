"""`cancel --force` ends a clean-up, and leaves the finished command's result as it was."""

from tests.support.site import NEVER_SOON
from tests.support.waiting import wait_for


def test_a_retry_then_repeats_only_the_clean_up(site):
    job = {"schedule": NEVER_SOON, "cwd": str(site.folder), "command": "echo work >>ran; echo said"}
    job["finally"] = "echo tidy >>ran; test -e mended || sleep 99"
    child = {"after": "a", "cwd": str(site.folder), "command": "echo child >>ran"}
    site.serve(jobs={"a": job, "b": child}).cli("start", "a")
    wait_for(lambda: "tidy" in site.lines("ran"))
    site.cli("cancel", "a", "--force")
    site.wait("run_finished", job="a")
    assert [run["state"] for run in site.history("a")] == ["cancelled"]
    assert "said" in site.cli("output", "a").stdout
    (site.folder / "mended").touch()
    site.cli("retry", "a", "-f")
    assert site.lines("ran") == ["work", "tidy", "tidy", "child"]

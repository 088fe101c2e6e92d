"""A step does not start on a file that has gone since the job before it wrote it."""

import pytest

from tests.support.site import NEVER_SOON


def chain(site, link="after", copy_keys=None, **dump):
    here = {"cwd": str(site.folder), "max_retries": 0}
    copy = here | {"command": "echo copy >>ran; test -e mended", link: "dump"} | (copy_keys or {})
    jobs = {
        "dump": here | {"schedule": NEVER_SOON, "command": "seq 100 >dump.sql", "expect_file": "dump.sql"} | dump,
        "copy": copy if link == "after" else copy | {"schedule": NEVER_SOON},
    }
    return site.serve(jobs=jobs)


@pytest.mark.parametrize("link", ["after", "needs"])
@pytest.mark.parametrize("problem", ["gone", "empty"])
def test_a_retry_fails_until_it_is_forced(site, link, problem):
    chain(site, link).cli("start", "dump")
    site.wait("run_finished", job="dump")
    if link == "needs":
        site.cli("start", "copy")
    site.wait("run_finished", job="copy")
    (site.folder / "mended").touch()
    (site.folder / "dump.sql").unlink()
    if problem == "empty":
        (site.folder / "dump.sql").touch()
    site.cli("retry", "copy", "-f", code=1)
    assert f"the file of dump is {problem}" in site.cli("why", "copy", code=None).stdout
    assert site.lines("ran") == ["copy"]
    site.cli("retry", "copy", "--force", "-f")
    assert site.lines("ran") == ["copy", "copy"]


@pytest.mark.parametrize(("cleanup", "ran"), [("rm dump.sql", ["copy"]), (": >dump.sql", [])])
def test_a_clean_up_may_take_the_file_away_but_not_leave_it_empty(site, cleanup, ran):
    chain(site, **{"finally": cleanup}).cli("start", "dump")
    site.wait("run_finished", job="copy")
    assert site.lines("ran") == ran


def test_a_clean_up_that_is_mended_later_passes_on_no_file_that_has_gone(site):
    chain(site, **{"finally": "test -e mended"}).cli("start", "dump", "-f", code=1)
    (site.folder / "mended").touch()
    (site.folder / "dump.sql").unlink()
    site.cli("retry", "dump", "-f", code=1)
    assert site.lines("ran") == [] and site.history("copy")[-1]["state"] == "failed"


@pytest.mark.parametrize("link", ["after", "needs"])
@pytest.mark.parametrize(
    ("meanwhile", "dump", "ran"),
    [
        ("rm dump.sql", {}, []),
        ("echo 1 >dump.sql", {}, []),
        ("seq 90 >dump.sql", {}, ["copy"]),
        ("rm dump.sql", {"expect_file": {"path": "dump.sql", "min_size": 0}}, ["copy"]),
        ("rm out/a", {"command": "mkdir out; seq 100 >out/a; seq 9 >out/b", "expect_file": "out"}, []),
        ("rm out/b", {"command": "mkdir out; seq 100 >out/a; seq 9 >out/b", "expect_file": "out"}, ["copy"]),
    ],
)
def test_a_step_that_has_waited_finds_the_file_as_it_was_left(site, link, meanwhile, dump, ran):
    chain(site, link, {"only_if": meanwhile}, **dump).cli("start", "dump")
    site.wait("run_finished", job="dump")
    if link == "needs":
        site.cli("start", "copy")
    site.wait("run_finished", job="copy")
    assert site.lines("ran") == ran


@pytest.mark.parametrize(("least", "ran"), [(1000, []), (100, ["copy"])])
def test_a_check_that_is_added_in_mid_attempt_holds_for_the_next_step(site, least, ran):
    here = {"cwd": str(site.folder), "max_retries": 0}
    dump = here | {"schedule": NEVER_SOON, "command": "until [ -e go ]; do sleep 0.05; done; seq 100 >dump.sql"}
    copy = here | {"after": "dump", "command": "echo copy >>ran"}
    site.serve(jobs={"dump": dump, "copy": copy}).cli("start", "dump")
    site.wait("attempt_started", job="dump")
    site.reload(jobs={"dump": dump | {"expect_file": {"path": "dump.sql", "min_size": least}}, "copy": copy})
    (site.folder / "go").touch()
    site.wait("run_finished", job="copy")
    assert site.lines("ran") == ran

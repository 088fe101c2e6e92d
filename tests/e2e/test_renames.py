"""A job is renamed while its command runs, and its daemon is restarted."""

import signal

import pytest

from tests.support.site import NEVER_SOON, Site
from tests.support.waiting import wait_for

SCRIPT = "echo started >>../starts; until [ -e ../go ]; do sleep 0.05; done; exit 3"


def jobs(name, **keys):
    dump = {"schedule": "H H H H *", "command": SCRIPT, "cwd": ".", "nodes": ["a"]}
    return {name: dump | keys, "copy": {"after": name, "command": "true"}}


def restart(site, **top):
    site.process.send_signal(signal.SIGUSR2)
    assert site.process.wait(40) == 0
    site.serve(**top)


@pytest.mark.parametrize("nodes", ["a", "ab"])
def test_a_command_that_is_running_fails_under_its_new_name(request, tmp_path, keep, hook, nodes):
    top = {"channels": {"hook": hook.channel}}
    if len(nodes) > 1:
        top["database"] = request.getfixturevalue("database")
    sites = [keep(Site(tmp_path / node)).serve(node=node, jobs=jobs("old"), **top) for node in nodes]
    a, last = sites[0], sites[-1]
    slots = a.json("next", "old")
    a.cli("start", "old")
    wait_for((tmp_path / "starts").exists)

    # With two nodes, the one whose command is running keeps the former name in its config.
    restart(last, node=nodes[-1], jobs=jobs("new", renamed_from="old"), **top)
    if a is not last:
        restart(a, node="a", jobs=jobs("old"), **top)
    a.wait("attempt_adopted", job="new")
    (tmp_path / "go").touch()
    wait_for(lambda: hook.accepted)
    assert [(alert["event"], alert["job"]) for alert in hook.accepted] == [("failed", "new")]
    assert [run["state"] for run in last.history("new")] == ["failed"]
    assert [run["state"] for run in wait_for(lambda: last.history("copy"))] == ["skipped"]
    assert [job["name"] for job in a.json("status")["jobs"]] in (["new", "copy"], ["copy", "new"])
    assert (tmp_path / "starts").read_text() == "started\n"

    assert last.reload(node=nodes[-1], jobs=jobs("new"), **top)["changed"] == []
    assert last.json("next", "new") == last.json("next", "old") == slots
    assert list(last.json("check", "old")["jobs"]) == ["new"]


def test_with_no_daemon_wrap_renames_and_a_reload_is_refused_for_a_name_with_a_history(site):
    job = {"schedule": NEVER_SOON, "command": "true"}
    site.write(jobs={"old": job, "other": job}).cli("run", "old")
    site.write(jobs={"new": job | {"renamed_from": "old"}, "other": job}).cli("wrap", "line", "--", "true")
    assert [run["job"] for run in site.history("new")] == ["new"]
    assert "old is now the job new" in site.cli("wrap", "old", "--", "true", code=2).stderr

    site.start().cli("run", "other")
    site.write(jobs={"other": job | {"renamed_from": "new"}})
    assert "other has a history of its own" in site.cli("reload", code=78).stderr
    site.write(jobs={"third": job | {"renamed_from": "new"}, "other": job})
    assert site.cli("reload").stdout == "Reloaded: 2 jobs.\n  renamed: new to third\n"

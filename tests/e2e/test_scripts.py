"""What fails a command, under the real bash and through the daemon."""

import gzip
import os
import shutil
import subprocess

import pytest
import yaml

from quzenixd.config.crontab.importer import import_crontab
from tests.support import client
from tests.support.postgres import PASSWORD, find_programs
from tests.support.scripts import FAILING, HEALTHY, PROGRAMS, Script
from tests.support.site import NEVER_SOON

TOKEN = "a-token-for-the-table"


@pytest.fixture
def attempts(site):
    """Runs each script once, all in one daemon."""
    for name, text in PROGRAMS.items():
        (site.folder / name).write_text(f"#!/bin/sh\n{text}\n")
        (site.folder / name).chmod(0o755)

    def attempts(scripts, **env):
        jobs = {name: {"command": script.command, **script.keys} for name, script in scripts.items()}
        defaults = {"schedule": NEVER_SOON, "cwd": ".", "env": {"PATH": f"{site.folder}:$PATH", **env}}
        site.serve(jobs=jobs, defaults=defaults, web={"listen": "127.0.0.1:0", "token": TOKEN})
        api = f"{site.url}/api/v1/jobs"
        for name in jobs:
            assert client.post(f"{api}/{name}/run", token=TOKEN).status == 202
        site.wait("run_finished", len(jobs))
        return {name: client.get(f"{api}/{name}/runs", token=TOKEN).json[0]["attempts"][0] for name in jobs}

    return attempts


def test_healthy_scripts_succeed_and_print_what_they_should(attempts):
    got = attempts(HEALTHY)
    wrong = {
        name: (got[name]["cause"], got[name]["output"])
        for name, script in HEALTHY.items()
        if (got[name]["outcome"], got[name]["output"]) != ("success", script.ends)
    }
    assert wrong == {}


def test_the_first_failure_ends_a_script_and_the_cause_names_it(attempts):
    got = attempts(FAILING)
    wrong = {
        name: (got[name]["cause"], got[name]["output"])
        for name, script in FAILING.items()
        if (got[name]["outcome"], got[name]["cause"]) != ("exit_code", script.ends) or "pruned" in got[name]["output"]
    }
    assert wrong == {}


def test_a_line_that_needs_bash_prints_what_sh_prints(attempts):
    line = r"""echo 'a\tb' {c,d} | cat; echo -n e; echo -e f; echo 'g\c' h; echo; echo -n; echo "$0" $# "$SHELL" """
    under_sh = subprocess.run(["/bin/sh", "-c", line], capture_output=True, text=True, env={"SHELL": "/bin/sh"})
    assert attempts({"a": Script(line)})["a"]["output"] == under_sh.stdout


def test_a_scripts_own_err_trap_runs_once_with_the_status_and_the_line(attempts):
    got = attempts({"a": Script("trap 'echo got $? at $LINENO' ERR\ndump | code 3 | cat\nprune")})["a"]
    assert (got["output"], got["exit_code"]) == ("got 3 at 2\n", 3)


def test_the_file_of_another_interpreter_is_private_and_is_removed(site, attempts):
    script = "#!/usr/bin/env python3\nimport os, sys\nprint(sys.path[0], oct(os.stat(sys.path[0]).st_mode))"
    folder, mode = attempts({"a": Script(script)}, TMPDIR=str(site.folder))["a"]["output"].split()
    assert mode == "0o40700" and not os.path.exists(folder)  # noqa: PTH110


def test_real_pg_dump_and_rsync(site, attempts, postgres):
    if not shutil.which("rsync"):
        pytest.skip("rsync is not installed")
    name = postgres.new_database()
    postgres.query(name, "CREATE TABLE orders (id int)")
    dump = f"{find_programs()}/pg_dump -h 127.0.0.1 -p {postgres.port} -U quzenixd"
    got = attempts(
        {
            "dump": Script(f"{dump} {name} | gzip >good.gz"),
            "no-dump": Script(f"{dump} absent | gzip >bad.gz"),
            "peek": Script(f"{dump} {name} | head -1\nrsync -a dump copy/ && prune"),
            "no-copy": Script("rsync -a absent copy/ && dump\nprune"),
            "partial-copy": Script("dump\nrsync -a absent dump partial/", keys={"success_codes": [0, 23]}),
            "partial-copy-first": Script("rsync -a absent dump partial/\nprune", keys={"success_codes": [0, 23]}),
        },
        PGPASSWORD=PASSWORD,
    )
    assert b"CREATE TABLE public.orders" in gzip.decompress((site.folder / "good.gz").read_bytes())
    assert {
        name: attempt["cause"].partition(",")[0] for name, attempt in got.items() if attempt["outcome"] != "success"
    } == {
        "no-dump": "exit code 1 from pg_dump",
        "no-copy": "exit code 23 on line 1",
        "partial-copy-first": "exit code 23 on line 1",
    }
    assert [name for name, attempt in got.items() if "pruned" in attempt["output"]] == ["peek"]


def test_in_an_imported_line_for_bash_the_last_stage_answers_a_question_as_under_cron(attempts):
    lines = {
        "if": "if broken | grep -q half; then dump; fi",
        "and": "broken | cat | grep -q half && dump",
        "or": "broken | grep -q half || prune; dump",
        "not": "dump | cat; ! broken | grep half >/dev/null && prune; true",
    }
    scripts = {}
    for name, line in lines.items():
        imported = import_crontab(f"SHELL=/bin/bash\n@daily {line}", system=False, owner="ada").yaml
        (keys,) = yaml.safe_load(imported)["jobs"].values()
        scripts[f"question-{name}"] = Script(keys.pop("command"), keys=keys | {"schedule": NEVER_SOON})
    got = {name: (attempt["outcome"], attempt["output"]) for name, attempt in attempts(scripts).items()}
    assert got == dict.fromkeys(scripts, ("success", "data\n"))


def test_an_imported_line_fails_where_a_typed_one_would(site, attempts):
    failing = ["code 3 &", "(nohup code 3 >/dev/null &)", "code 3 & dump &", "code 3 & dump", "code 3 &>/dev/null"]
    failing += ["test -d . && code 3 & disown", "code 3 | cat", "SHELL=/bin/bash\n@daily code 3 | cat"]
    failing += ["SHELL=/bin/bash\n@daily dump > >(cat; code 3)"]
    healthy = [
        "SHELL=/bin/bash\n@daily false; yes | head -1 | grep -v y",
        "dump & dump &",
        "test -d . && dump &",
    ]
    scripts = {}
    for number, line in enumerate(failing + healthy):
        imported = import_crontab(line if "@" in line else f"@daily {line}", system=False, owner="ada").yaml
        (keys,) = yaml.safe_load(imported)["jobs"].values()
        assert "&" not in line or "background" in imported or "foreground" in imported or "waits for" in imported
        scripts[f"line-{number}"] = Script(keys.pop("command"), keys=keys | {"schedule": NEVER_SOON})
    codes = [attempt["exit_code"] for attempt in attempts(scripts).values()]
    assert codes == [3] * len(failing) + [0] * len(healthy)
    guarded = import_crontab("@daily test -f absent && code 3 &", system=False, owner="ada").yaml
    assert [keys["only_if"] for keys in yaml.safe_load(guarded)["jobs"].values()] == ["test -f absent"]

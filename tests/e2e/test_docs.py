"""Every sample in the README and docs/ is run or validated."""

import gzip
import json
import os
import re
import shlex
import subprocess

import click
import pytest

from quzenixd.cli.main import cli
from quzenixd.config.crontab.importer import import_crontab
from quzenixd.config.load import load
from quzenixd.config.sources import Sources
from quzenixd.core.calendar.schedule import parse_schedule, parse_zone
from quzenixd.text.log import _SENTENCES
from tests.support import reference
from tests.support.servers import Mailbox
from tests.support.site import NEVER_SOON, ROOT, clean_environment
from tests.support.waiting import wait_for

RUN_ELSEWHERE = ("curl", "tar", "rm", "install")
MOST_WORDS = 21_000
PAGES = {
    str(path.relative_to(ROOT)): path.read_text() for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
}


def blocks(language, *pages):
    return [
        text for page in pages or PAGES for text in re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.M | re.S)
    ]


def commands(*pages):
    return [line.removeprefix("sudo ") for block in blocks("sh", *pages) for line in block.splitlines()]


def assert_usable(line):
    verb, *arguments = shlex.split(re.search(r"quzenixd ([^>|]*)", line)[1].replace("/etc/crontab", __file__))
    cli.commands[verb].make_context(verb, arguments, parent=click.Context(cli)).close()


def test_every_block_is_of_a_kind_that_is_checked():
    assert {kind for text in PAGES.values() for kind in re.findall(r"^```(\w*)\n.*?^```", text, re.M | re.S)} == {
        *("sh", "yaml", "crontab", "json", "ini", "text")
    }


@pytest.mark.parametrize(
    "text", [text for text in blocks("yaml") if not text.startswith(("groups:", "- name:"))], ids=lambda text: text[:20]
)
def test_config_samples_are_valid(text, monkeypatch):
    for name in re.findall(r"\$\{env:(\w+)\}", text):
        monkeypatch.setenv(name, "http://localhost/x" if name.endswith("URL") else name.lower() * 6)
    assert [problem.key for problem in load(Sources.of_text(text)).out_of_reach] in ([], ["channels.mail.password"])


@pytest.mark.parametrize("name", ["config.example.yaml", "packaging/config.yaml"])
def test_the_commented_parts_of_the_shipped_configs_are_valid(name):
    text = re.sub(r"^( *)# (?= |\w+:( |$))(?! *After)", r"\1", (ROOT / name).read_text(), flags=re.M)
    config = load(Sources.of_text(text)).config
    assert "backup" in config.jobs and set(config.channels) == {"mail", "phone"}


@pytest.mark.parametrize(
    "line", sorted(set(commands()) - {line for line in commands() if line.startswith(RUN_ELSEWHERE)})
)
def test_commands_exist_and_take_these_options(line):
    if line.startswith("make"):
        subprocess.run([*shlex.split(line), "--dry-run"], cwd=ROOT, check=True, capture_output=True)
    elif line.startswith(("systemctl", "journalctl", "loginctl", "dpkg")):
        scripts = "".join(path.read_text() for path in ROOT.glob("tests/systemd/*.sh"))
        assert all(re.match(r"[^=]*=?", word)[0] in scripts for word in line.split())
    else:
        assert_usable(line)


def test_the_crontab_and_unit_samples():
    for line in blocks("crontab"):
        assert import_crontab(line, system=False, owner="ada").unread == 0
        assert_usable(line)
    for directive in re.findall(r"^\w+=", "".join(blocks("ini")), re.M):
        assert directive in "".join(path.read_text() for path in ROOT.glob("tests/systemd/*.sh"))


def test_the_readme_from_a_first_job_to_its_recovery(site, keep):
    def program(name, text):
        (site.folder / name).write_text(f"#!/bin/sh\n{text}\n")
        (site.folder / name).chmod(0o755)

    box, offsite = keep(Mailbox().start()), site.folder / "offsite"
    (config,), (alert,) = blocks("yaml", "README.md"), blocks("text", "README.md")
    program("pg_dump", f"echo '{alert.splitlines()[-1]}' >&2; exit 1")
    program("mountpoint", "true")
    offsite.mkdir()
    old_dump = offsite / "shop-2020-01-01.sql.gz"
    old_dump.touch()
    os.utime(old_dump, (0, 0))
    config = config.replace("localhost", f"127.0.0.1, port: {box.port}").replace("30 2 * * *", NEVER_SOON)
    config = config.replace("/var/lib/quzenixd-home", str(site.folder)).replace("/mnt", str(site.folder))
    defaults = {"retry_delay_seconds": 0, "cwd": ".", "env": {"PATH": f"{site.folder}:$PATH"}}
    config += f"defaults: {json.dumps(defaults)}\nnode: web-1\ntimezone: UTC\n"
    site.serve(node="web-1").write(config)
    *setting_up, why, retry = [line.split()[1:] for line in commands("README.md") if line.startswith("quzenixd")]
    for words in setting_up:
        site.cli(*words)
    site.cli("start", "backup")
    mail = wait_for(lambda: box.mails[1:])[0]

    def shape(text):
        return re.sub(r"\(.* m?s\)|\d\d:\d\d:\d\d|[\d-]{10}| -c \S+|\r", "", text)

    assert shape(f"Subject: {mail['Subject']}\n\n{mail.get_content()}") == shape(alert)
    assert "2 of 2 attempts used" in " ".join(site.cli(*why).stdout.split())
    assert list(offsite.iterdir()) == [old_dump]
    program("pg_dump", "echo rows")
    site.cli(*retry)
    site.wait("run_finished", job="prune", state="succeeded")
    assert [gzip.decompress(path.read_bytes()) for path in offsite.iterdir()] == [b"rows\n"]
    wait_for(lambda: box.mails[-1]["Subject"] == "backup recovered on web-1")


def test_the_curl_and_webhook_samples(site, hook):
    jobs = {"backup": {"command": "true"}, "watched": {"ping_key": "k" * 16}}
    site.serve(
        jobs=jobs, defaults={"schedule": NEVER_SOON}, web={"listen": "127.0.0.1:0"}, channels={"hook": hook.channel}
    )
    env = clean_environment(TOKEN=site.cli("token").stdout.strip(), KEY="k" * 16, no_proxy="*")
    for line in commands("docs/reference/api.md", "docs/guides/watched.md"):
        subprocess.run(
            line.replace("http://127.0.0.1:8765", site.url), shell=True, env=env, check=True, capture_output=True
        )
    assert site.job("backup")["paused_until"] and site.history("watched")
    site.cli("test-alert")
    assert [json.loads(text).keys() for text in blocks("json")] == [hook.accepted[0].keys()]


def test_the_job_that_is_safe_to_retry(site):
    (site.folder / "export").write_text("#!/bin/sh\necho rows\n")
    (site.folder / "export").chmod(0o755)
    site.write(blocks("yaml", "docs/guides/safe-to-retry.md")[0]).cli("run", "export")
    assert [path.read_text() for path in site.folder.glob("export-*.csv")] == ["rows\n"]


def test_the_references_cannot_drift():
    assert reference.updated(PAGES["docs/configuration.md"]) == PAGES["docs/configuration.md"]
    assert [verb for verb in cli.commands if f"`{verb}" not in PAGES["docs/reference/cli.md"]] == []
    assert [event for event in _SENTENCES if f"`{event}`" not in PAGES["docs/reference/logs.md"]] == []
    schedules = re.findall(r"^\| `(.+?)` \|", PAGES["docs/reference/schedules.md"], re.M)
    assert len({parse_schedule(text, parse_zone("UTC")) for text in schedules}) == 14


def test_each_option_is_in_the_manual():
    for name, verb in cli.commands.items():
        page = PAGES["docs/guides/from-cron.md" if name in ("wrap", "import-crontab") else "docs/reference/cli.md"]
        options = [param.opts for param in verb.params if isinstance(param, click.Option) and not param.hidden]
        of_its_own = [spellings for spellings in options if not {"--config", "--state-dir"} & set(spellings)]
        assert [spellings for spellings in of_its_own if not any(word in page for word in spellings)] == [], name


def test_the_manual_stays_short():
    assert sum(len(text.split()) for text in PAGES.values()) <= MOST_WORDS


def test_the_readme_lists_every_page():
    assert [page for page in PAGES if page != "README.md" and f"]({page})" not in PAGES["README.md"]] == []


def test_the_pages_that_installed_files_name_exist():
    files = [ROOT / "config.example.yaml", *ROOT.glob("quzenixd/**/*.py"), *ROOT.glob("systemd/**/*")]
    text = "".join(path.read_text() for path in (*files, *ROOT.glob("packaging/**/*")) if path.is_file())
    named = set(re.findall(r"docs/[\w/-]+\.md", text))
    assert "docs/configuration.md" in named  # an upgrade keeps the config of 2.0.0, which names it too
    assert named <= PAGES.keys()


def test_a_release_gets_each_file_that_its_docs_link_to():
    copied = re.search(r'cp -R (docs.*) "\$1', (ROOT / "packaging/releases.sh").read_text())[1].split()
    for page in PAGES.keys() - {"README.md"}:
        for target in re.findall(r"\]\((?!http)([^)#]+)", PAGES[page]):
            assert ((ROOT / page).parent / target).resolve().relative_to(ROOT).parts[0] in copied, (page, target)


def anchors_in(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_and_named_tests_exist():
    for page, text in (PAGES | {"CHANGELOG.md": (ROOT / "CHANGELOG.md").read_text()}).items():
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            path = (ROOT / page).parent / target if target else ROOT / page
            assert path.exists(), (page, target)
            assert not anchor or anchor in anchors_in(path), (page, anchor)
        for file, name in re.findall(r"`(\S+\.py)::(\w+)`", text):
            assert f"def {name}(" in (ROOT / "tests" / file).read_text()


def test_the_modules_that_the_docs_name_exist():
    named = set(re.findall(r"`([\w/]+\.py)`", PAGES["docs/architecture.md"]))
    assert len(named) > 20
    assert [name for name in named if not (ROOT / "quzenixd" / name).exists() and not (ROOT / name).exists()] == []

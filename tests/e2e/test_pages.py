"""What the pages hold, read without a browser."""

import html
import re
import shlex
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

import pytest

from quzenixd.text.formats import moment
from tests.support.client import get, post
from tests.support.site import EACH_SECOND, NEVER_SOON, clean_environment

TOKEN, KEY = "a-long-enough-token", "a-key-of-sixteen-or-more"
WEB = {"listen": "127.0.0.1:0", "token": TOKEN}
AS_A_PERSON = {"Accept": "text/html,*/*"}


def serve(site, jobs, **top):
    jobs = {name: ({} if "after" in job else {"schedule": NEVER_SOON}) | job for name, job in jobs.items()}
    return site.serve(jobs=jobs, web=WEB, **top)


def page(site, path):
    answer = get(site.url + html.unescape(path).partition("#")[0], token=TOKEN)
    assert answer.status == 200, answer.text
    assert not re.search(r'\btitle="|<svg.*?<title>', answer.text.partition("<body>")[2], re.DOTALL), "only on hover"
    return answer.text


def ids(text, kind):
    return re.findall(f' id="{kind}-([^"]+)"', text)


def words(text):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", text)).split())


def link(text, label):
    found = re.search(f'<a href="([^"]+)">{label}</a>', text)
    return found and found[1]


def test_each_word_of_a_search_matches_text_and_states_are_a_filter_of_their_own(site):
    names = ("failed-mail-sweeper", "webhook", "sync-1233", "sync-7")
    serve(site, {name: {"command": "false", "description": f"For {len(name)}"} for name in names})
    site.cli("start", "sync-7", "-f", code=1)
    site.cli("pause", "sync-*", "--forever")
    for query, found in {
        "q=failed": ["failed-mail-sweeper"],
        "q=OK": ["webhook"],
        "q=1233+sync": ["sync-1233"],
        "q=for+19": ["failed-mail-sweeper"],
        "state=paused": ["sync-7", "sync-1233"],
        "state=failing&q=sync": ["sync-7"],
    }.items():
        assert ids(page(site, f"/?{query}"), "job") == found, query


def test_the_coming_day_has_every_job_in_it_and_no_other_and_the_windows(site):
    now = datetime.now(UTC)

    def after(**span):
        return f"{now + timedelta(**span):%Y-%m-%d %H:%M:%S}"

    jobs = {f"soon-{n}": {"schedule": f"@at {after(hours=1, minutes=52 + n)}", "command": "true"} for n in range(60)}
    jobs["soon-0"] |= {"skip_during": "move", "quiet_during": "night"}
    jobs["step"] = {"after": "soon-0", "command": "true"}
    jobs["later"] = {"schedule": f"@at {after(hours=25)}", "command": "true"}
    windows = {
        "move": {"from": after(hours=5), "to": after(hours=22)},
        "night": {"from": after(hours=-1), "to": after(hours=3)},
        "unused": {"from": after(hours=1), "to": after(hours=2)},
    }
    first = page(serve(site, jobs, windows=windows), "/")
    second = page(site, link(first, "Next →"))
    due = ids(first, "due") + ids(second, "due") + ids(page(site, link(second, "Next →")), "due")
    assert due == ["soon-0", "step", *(f"soon-{n}" for n in range(1, 60))]
    text = words(first)
    assert re.search(rf"{after(hours=1, minutes=52)[11:16]} soon-0 in 1 h 5[012] min", text) and "unused" not in text
    assert f"move: slots are skipped from {after(hours=5)[11:16]} to {after(hours=22)[11:16]}" in text
    assert f"night: alerts wait from now to {after(hours=3)[11:16]}" in text


def test_old_runs_are_found_by_result_by_day_and_page_by_page(site):
    serve(site, {"a": {"ping_key": KEY}})
    for number in range(45):
        get(f"{site.url}/ping/{KEY}/{3 if number == 2 else 0}")
    newest_first = [run["id"] for run in reversed(site.history("a"))]
    first = page(site, "/jobs/a")
    second = page(site, link(first, "Older →"))
    third = page(site, link(second, "Older →"))
    assert ids(first, "run") + ids(second, "run") + ids(third, "run") == newest_first
    assert link(first, "← Newer") is link(third, "Older →") is None
    assert ids(page(site, link(third, "← Newer")), "run") == ids(second, "run")
    assert ids(page(site, "/jobs/a?show=failed"), "run") == [newest_first[-3]]
    assert ids(page(site, "/jobs/a?day=2099-01-01"), "run") == newest_first[:20]
    before_all = page(site, "/jobs/a?day=2020-01-01")
    assert ids(before_all, "run") == [] and ids(page(site, link(before_all, "← Newer")), "run") == newest_first[-20:]
    assert get(f"{site.url}/jobs/a?day=0001-01-01", token=TOKEN).status in (200, 400)


def test_a_watched_job_has_its_own_story(site):
    serve(site, {"nas": {"ping_key": KEY, "schedule": EACH_SECOND}})
    get(f"{site.url}/ping/{KEY}/3")
    site.wait("slot_missed", len(site.events("slot_missed")) + 1)
    text = words(page(site, "/jobs/nas").partition("<main")[2])
    assert "exit code 3" in text and "and none has come" in text
    assert " on here" not in text.replace('failed on here: exit code 3"', "") and " 0 s" not in text


def test_a_chain_shows_how_far_its_slot_got_and_the_report_its_findings(site):
    script = "echo one\necho two"
    jobs = {"dump": {"command": script}, "copy": {"after": "dump", "command": "false"}}
    serve(site, jobs | {"prune": {"after": "copy", "command": "true"}}).cli("start", "dump")
    site.wait("slot_skipped", job="prune")
    text = page(site, "/jobs/dump")
    assert re.search("dump ✓ succeeded copy ✕ failed .* prune – held back held back, because copy", words(text))
    assert f"<pre>{script}</pre>" in text and "Processor time" in text
    findings = [finding["text"] for finding in site.json("report")["findings"]]
    assert findings and all(finding in words(page(site, "/report")) for finding in findings)


@pytest.mark.parametrize("line", ["{}: ÿ✗\\n", "✗{}"], ids=["lines", "one line"])
def test_the_parts_of_an_output_add_up_to_the_download_and_a_gap_is_marked(site, line):
    program = f"print(*('{line}'.format(n) for n in range(200_000)), sep='', end='')"
    serve(site, {"a": {"command": [sys.executable, "-X", "utf8", "-c", program], "max_output": "600KB"}})
    site.cli("start", "a")
    path = f"/jobs/a/runs/{site.wait('run_finished')['run_id']}/output"
    whole = get(f"{site.url}{path}.txt", token=TOKEN)
    assert whole.headers["Content-Type"] == "text/plain; charset=utf-8"
    assert whole.text.startswith(line.format(0).rstrip("\\n")) and line.format(199_999).rstrip("\\n") in whole.text
    (gap,) = re.findall(r"\[[\d,]+ bytes are left out here]", whole.text)

    kept = float(re.search(r"Download as text \(([\d.]+) KB of the", page(site, path))[1])
    assert abs(kept * 1000 - len(whole.text.encode())) < 2000

    for address, label, step in ((f"{path}?start=0", "Later →", 1), (path, "← Earlier", -1)):
        parts, seen = [], ""
        while address:
            text = page(site, address)
            parts.append(re.search('<pre id="excerpt">\n(.*)</pre>', text, re.DOTALL)[1])
            seen, address = seen + text, link(text, label)
        assert len(parts) > 3 and gap in seen
        assert "".join(parts[::step]) == whole.text.replace(f"\n{gap}\n", "")


def test_a_form_that_is_sent_twice_counts_once(site):
    serve(site, {"a": {"command": "true", "overlap": "allow"}})

    def send(key):
        return post(f"{site.url}/jobs/a/run", f"key={key}", token=TOKEN).status

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(send, "111")) == [303] * 3
    site.wait("run_finished")
    site.reload(jobs={"a": {"schedule": NEVER_SOON, "command": "true"}}, web=WEB)
    assert [send("1"), send("2")] == [303, 303] and len(site.history("a")) == 2


def test_a_person_never_gets_json(site):
    url = serve(site, {"a": {"command": "true"}}).url
    for token in (None, TOKEN):
        for path in ("/nothing", "/jobs/b", "/jobs/a/runs/x/output", "/api/v1/jobs/b/runs", "/report?since=x"):
            answer = get(url + path, token=token, headers=AS_A_PERSON)
            assert answer.status == 303 or (answer.status >= 400 and "<h1>" in answer.text), path
        assert "<h1>" in post(f"{url}/jobs/a/ack", token=token, headers=AS_A_PERSON).text
    assert "<h1>" in post(f"{url}/login", b"[", headers=AS_A_PERSON).text


def test_the_login_hint_works_from_anywhere_and_without_the_daemons_secrets(site):
    site.env = {"READ_TOKEN": "a-token-that-only-looks"}
    site.serve(web={"listen": "127.0.0.1:0", "read_token": "${env:READ_TOKEN}"})
    hint = html.unescape(re.search("<pre>(.*)</pre>", get(f"{site.url}/login").text)[1])
    typed = subprocess.run(shlex.split(hint), cwd="/", env=clean_environment(), capture_output=True, text=True)
    assert get(f"{site.url}/", token=typed.stdout.strip()).status == 200
    site.reload(web=WEB)
    assert "web.token" in get(f"{site.url}/login").text


def test_each_trouble_has_its_cause_and_unacknowledged_ones_lead(site):
    serve(site, {f"job-{number:02}": {"command": f"exit {number}"} for number in range(1, 13)})
    site.cli("start", "job-*", "-f", code=1)
    site.cli("ack", "job-01")
    first = page(site, "/")
    order = [f"job-{number:02}" for number in (*range(2, 13), 1)]
    assert "12 jobs need attention" in first and ids(first, "job") == order
    assert ids(first, "trouble") + ids(page(site, link(first, "Next →")), "trouble") == order
    assert all(f"job-{number:02} exit code {number} " in words(first) for number in range(1, 13))


def test_an_outages_button_acts_only_on_the_jobs_that_the_page_showed(site):
    serve(site, {name: {"command": "false", "alert_group": "shop"} for name in "abc"})
    site.cli("start", "a", "b", "-f", code=1)
    fields = dict(re.findall(r'name="(group|shown_at|key)" value="([^"]*)"', page(site, "/")))
    site.cli("start", "c", "-f", code=1)
    for _ in range(2):
        answer = post(f"{site.url}/outage/ack/", urlencode(fields), token=TOKEN)
        assert "2 jobs acknowledged" in page(site, answer.headers["Location"])
    assert [event["job"] for event in site.events("incident_acknowledged")] == ["a", "b"]


def test_nothing_to_run_again_is_a_refusal_also_without_the_script(site):
    serve(site, {"a": {"command": "true"}}).cli("start", "a", "-f")
    answer = post(f"{site.url}/jobs/a/rerun", "from=2020-01-01", token=TOKEN)
    assert answer.status == 409 and re.search(
        r'answer refused"[^>]*>a: there is nothing to run again[^-<]*<', answer.text
    )


def test_an_awaited_ping_says_when_it_is_overdue_and_a_login_why_it_ended(site):
    serve(site, {"nas": {"ping_key": KEY, "schedule": EACH_SECOND, "grace_seconds": "2h"}})
    site.wait("slot_missed")
    assert re.search(r"Next ping ?awaited, overdue at .*? \(in (2 h|1 h 59 min)\)", words(page(site, "/jobs/nas")))
    name = post(f"{site.url}/login", f"token={TOKEN}").headers["Set-Cookie"].partition("=")[0]
    assert "yours has run out" in get(f"{site.url}/login", headers={"Cookie": f"{name}=1.a.b"}).text


def test_a_time_in_the_repeated_hour_names_its_zone():
    zone, first = ZoneInfo("Europe/Berlin"), datetime(2027, 10, 31, 0, 30, tzinfo=UTC).timestamp()
    assert [moment(first + hours * 3600, zone, first) for hours in range(3)] == ["02:30 CEST", "02:30 CET", "03:30"]


def test_an_awaited_ping_has_its_extra_grace_after_downtime(site):
    serve(site, {"nas": {"ping_key": KEY, "schedule": EACH_SECOND, "grace_seconds": "2h"}})
    site.wait("slot_missed")
    site.stop()
    with closing(sqlite3.connect(site.state / "state.db")) as database, database:
        database.execute("UPDATE jobs SET owed_since = owed_since - 3600")
    site.start()
    for path in ("/", "/jobs/nas"):
        assert re.search(r"awaited, overdue at [^(]* \(in (2 h|1 h 59 min)\)", words(page(site, path)))


def test_a_job_that_owes_a_slot_is_listed_and_not_green_until_a_retry_has_made_up_for_it(site):
    schedule = f"0 {(datetime.now(UTC).hour + 12) % 24} * * *"
    job = {"command": "true", "catch_up_seconds": 0, "schedule": schedule, "timezone": "UTC", "grace_seconds": "3d"}
    serve(site, {"sync-${item}": job | {"for_each": ["a", "b"]}}).cli("start", "sync-*", "-f")
    site.stop()
    with closing(sqlite3.connect(site.state / "state.db")) as database, database:
        database.execute("UPDATE jobs SET cursor = cursor - 86400, done_slot = NULL, wake_at = 0 WHERE name = 'sync-b'")
    site.start().wait("slot_missed")
    first = page(site, "/")
    assert ids(first, "owing") == ["heading", "sync-b"] and "owed sync-b It has lost" in words(first)
    assert "1 owed, 1 ok" in words(first) and "badge ok" not in first
    assert ids(page(site, "/?state=ok"), "job") == ["sync-a"] and ids(page(site, "/?state=owed"), "job") == ["sync-b"]
    assert "badge ok" not in page(site, "/jobs/sync-b")

    site.cli("retry", "sync-b", "-f")
    assert not ids(page(site, "/"), "owing")
    after = page(site, "/jobs/sync-b")
    assert "badge ok" in after and "has lost" not in after and "run again: succeeded" in words(after)


def test_a_job_whose_newest_slot_was_cancelled_is_not_green(site):
    serve(site, {"a": {"command": "test ! -e once || sleep 99; touch once", "cwd": "."}}).cli("start", "a", "-f")
    for verb, event in (("start", "attempt_started"), ("cancel", "run_finished")):
        post(f"{site.url}/jobs/a/{verb}", token=TOKEN)
        site.wait(event, 2)
    for path in ("/", "/?state=cancelled", "/jobs/a"):
        assert re.search(r'class="badge (\w+)', page(site, path))[1] == "cancelled"


def test_a_persons_note_and_a_conditions_line_are_shown_as_they_were_written(site):
    note = "<b>then</b> `quzenixd rerun other`, or add --force"
    asking = {"command": "true", "only_if": f"echo '{note}'; false"}
    serve(site, {"a": {"command": "false"}, "b": asking}).cli("start", "a", "b", "-f", code=1)
    for verb, more in (("ack", ""), ("pause", "&for=1h")):
        post(f"{site.url}/jobs/a/{verb}", urlencode({"note": note}) + more, token=TOKEN)
    for path in ("/", "/jobs/a", "/jobs/b"):
        shown = words(page(site, path))
        assert shown.count("<b>then</b>") == shown.count(note) >= 2


def test_the_start_form_sends_what_it_shows(site):
    def job(mode):
        return {"command": "true", "params": {"MODE": mode, "DAY": "today"}}

    def start(mode, runs):
        post(f"{site.url}/jobs/dump/start", urlencode({"set.MODE": mode, "set.DAY": "today"}), token=TOKEN)
        site.wait("run_finished", runs, job="copy")

    serve(site, {"dump": job("due"), "copy": job("all") | {"after": "dump"}})
    start("due", 1)
    assert site.history("copy")[0]["params"]["MODE"] == "due"
    shown = dict(re.findall(r'<input id="([\w-]+)" name="set\.\w+" value="(\w*)"', page(site, "/jobs/dump")))
    assert shown == {"start-MODE": "", "start-DAY": "today", "run-MODE": "due", "run-DAY": "today"}
    start("", 2)
    assert sorted(run["params"]["MODE"] for run in site.history("copy")) == ["all", "due"]
    assert site.job("dump")["state"] == "ok"

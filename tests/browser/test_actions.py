"""The buttons, under the thumb of a person who has been paged."""

import signal

import pytest
from playwright.sync_api import expect

from tests.support.browser import ask, button, double_tap, freeze, hurry, log_in, refresh
from tests.support.site import EACH_SECOND

pytestmark = pytest.mark.slow
MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"
HELD = {"command": f"echo '{MARKUP}'; while [ -e hold ]; do sleep 0.05; done; echo the end; exit 1", "cwd": "."}


def places(page):
    return [each.bounding_box() for each in page.locator("#actions > button, #trial > button").all()]


def states(site, job="backup"):
    return [(run["trigger"], run["state"]) for run in site.history(job)]


def test_a_double_tap_does_one_thing_and_no_button_moves(site, configure, page):
    configure({"backup": HELD})
    log_in(page, f"{site.url}/jobs/backup")
    before, answer = places(page), page.locator("#answer")
    double_tap(page, button(page, "Run now"))  # it ends before the second tap
    expect(page.locator("#output-state")).to_contain_text("exit code 1")
    assert states(site) == [("manual", "failed")]

    site.cli("start", "backup", "-f", code=1)
    hurry(page)
    double_tap(page, button(page, "Acknowledge"))
    expect(page.locator("#lead")).to_contain_text("acknowledged it")
    assert places(page) == before
    (site.folder / "hold").touch()
    double_tap(page, button(page, "Retry"))
    expect(page.get_by_label("Latest output")).to_have_text(MARKUP)
    assert places(page) == before and page.locator("main img, main script").count() == 0

    double_tap(page, button(page, "Cancel…"))
    expect(page.get_by_role("alertdialog")).to_be_visible()
    assert states(site)[1:] == [("start", "failed"), ("retry", "running")]
    page.wait_for_function("() => performance.now() - toggledAt > STILL_MS")
    double_tap(page, button(page, "End the run"))
    expect(answer).to_have_text("backup: asked 1 run to end")
    expect(button(page, "Cancel…")).to_be_disabled()

    ask(page, "Pause…").get_by_label("Note for the pause").fill("<b>new disk</b>")
    double_tap(page, button(page, "Pause backup"))
    expect(page.locator("#lead")).to_contain_text("<b>new disk</b>")
    expect(page.locator("#no-retry")).to_have_text(
        "Retry is grey, because backup is paused: resume it first, or use Run now."
    )
    expect(page.locator("#no-retry")).to_be_in_viewport()
    expect(page.get_by_label("Note for the pause")).to_have_value("")
    page.wait_for_function("() => performance.now() - toggledAt > STILL_MS")
    assert places(page) == before and site.job("backup")["pause"]["note"] == "<b>new disk</b>"
    double_tap(page, button(page, "Resume"))
    expect(button(page, "Resume")).to_be_disabled()
    assert states(site) == [("manual", "failed"), ("start", "failed"), ("retry", "cancelled")]
    assert [len(site.events(name)) for name in ("incident_acknowledged", "job_paused", "job_resumed")] == [1, 1, 1]
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_cut_network_loses_no_output_and_doubles_no_run(site, configure, page):
    configure({"backup": HELD, "quick": {"command": "true"}})
    (site.folder / "hold").touch()
    log_in(page, f"{site.url}/jobs/backup")
    button(page, "Run now").tap()
    expect(page.locator("#output-state")).to_have_text("Running…")
    page.context.set_offline(True)
    expect(page.get_by_role("alert")).to_contain_text("not answering")
    expect(page.locator("#output-state")).to_be_empty()
    (site.folder / "hold").unlink()
    site.wait("run_finished")
    page.context.set_offline(False)
    expect(page.get_by_label("Latest output")).to_contain_text("the end")
    expect(page.locator("#output-state")).to_contain_text("exit code 1")
    expect(page.get_by_role("alert")).to_have_count(0)

    def lose_the_answer(route):
        route.fetch()
        route.abort()

    page.goto(f"{site.url}/jobs/quick")
    freeze(page)
    page.route("**/run", lose_the_answer, times=1)
    button(page, "Run now").tap()
    expect(page.locator("#answer")).to_contain_text("safe to press again")
    site.wait("run_finished", job="quick")
    page.wait_for_function("() => !resting.size")
    button(page, "Run now").tap()
    expect(page.locator("#answer")).to_contain_text("quick: started a run")
    assert states(site, "quick") == [("manual", "succeeded")]

    # Once the page has shown what became of a press, the same press is a new one.
    page.unroute("**/*")
    page.route("**/pause", lose_the_answer, times=1)
    ask(page, "Pause…")
    button(page, "Pause quick").tap()
    expect(page.locator("#answer")).to_contain_text("safe to press again")
    page.wait_for_function("() => !resting.size")
    refresh(page)
    expect(page.locator("#answer")).to_contain_text("The press did arrive. quick: paused until")
    site.cli("resume", "quick")
    ask(page, "Pause…")
    button(page, "Pause quick").tap()
    site.wait("job_paused", 2)


def test_a_stale_page_acts_only_on_what_it_shows(site, configure, page):
    configure({"backup": HELD | {"overlap": "allow"}})
    site.cli("start", "backup", "-f", code=1)
    log_in(page, f"{site.url}/jobs/backup")
    freeze(page)
    older, page = page, page.context.new_page()
    (site.folder / "hold").touch()
    site.cli("retry", "backup")
    site.wait("attempt_started", 2)
    page.goto(f"{site.url}/jobs/backup")
    freeze(page)
    by_hand = site.spawn("run", "backup")
    site.wait("attempt_started", 3)
    button(page, "Cancel…").tap()
    button(page, "End the run").tap()
    site.wait("run_finished", state="cancelled")
    assert [state for _, state in states(site)] == ["failed", "cancelled", "running"]

    site.cli("cancel", "backup")
    site.wait("run_finished", 2, state="cancelled")
    by_hand.communicate(timeout=40)
    for command, code in (("true", 0), ("false", 1)):  # it recovers, and fails anew
        configure({"backup": {"command": command}})
        site.cli("start", "backup", "-f", code=code)
    button(older, "Acknowledge").tap()
    expect(older.locator("#answer")).to_contain_text("a newer one is open")
    button(older, "Retry").tap()
    expect(older.locator("#answer")).to_contain_text("look again first")
    assert len(states(site)) == 5 and not site.events("incident_acknowledged")


def test_an_answer_is_in_sight_while_it_is_awaited_and_goes_away(site, configure, page):
    configure({"backup": {"command": "true", "schedule": EACH_SECOND}, "copy": {"after": "backup", "command": "true"}})
    site.wait("run_finished", job="copy")
    site.cli("pause", "backup", "--forever")
    log_in(page, f"{site.url}/jobs/backup")
    expect(page.locator("#chain li")).to_have_count(2)
    row, answer = page.locator(".run", has_text="succeeded").last, page.locator("#answer")
    row.locator("summary").tap()
    button(row, "Run again…").tap()
    page.wait_for_function("() => performance.now() - toggledAt > STILL_MS")
    site.process.send_signal(signal.SIGSTOP)
    button(row, "Run the slot of").tap()
    expect(answer).to_have_text("Sending…")
    expect(answer).to_be_in_viewport(ratio=1)
    site.process.send_signal(signal.SIGCONT)
    expect(answer).to_contain_text("it begins when the pause ends")
    site.cli("resume", "backup")
    site.wait("rerun_ended", state="finished")
    first, (again,) = site.history("backup")[0], [run for run in site.history("backup") if run["trigger"] == "rerun"]
    assert again["scheduled_at"] == first["scheduled_at"]
    refresh(page)
    expect(page.locator(f"#run-{first['id']} summary")).to_contain_text("run again: succeeded")
    expect(answer).to_be_empty()


def test_a_waiting_run_says_what_for_and_can_be_cancelled(site, configure, page):
    flaky = {"command": "exit 75", "retry_delay_seconds": "9m"}
    stubborn = {"command": "trap '' TERM; echo ready; sleep 600", "lock": "disk", "kill_grace_seconds": "9m"}
    configure({"backup": stubborn, "prune": {"command": "true", "lock": "disk"}, "flaky": flaky})
    for name in ("backup", "prune", "flaky"):
        site.cli("start", name)
    site.wait("attempt_finished", job="flaky")
    log_in(page, f"{site.url}/jobs/flaky")
    expect(page.locator("#next")).to_contain_text("in 8 min")
    expect(page.locator("#story")).to_contain_text("exit code 75")
    page.goto(f"{site.url}/jobs/prune")
    expect(page.locator("#lead")).to_contain_text("waits for the lock disk, which backup has")
    button(page, "Cancel…").tap()
    button(page, "End the waiting run").tap()
    site.wait("run_finished", job="prune", state="cancelled")

    page.goto(f"{site.url}/jobs/backup")
    expect(page.locator("#excerpt")).to_contain_text("ready")
    button(ask(page, "Cancel…"), "End the run").tap()
    expect(page.locator("#now")).to_contain_text("is being cancelled")
    expect(page.locator("#output-state")).to_have_text("Cancelling…")
    page.wait_for_function("() => performance.now() - toggledAt > STILL_MS")
    button(ask(page, "Cancel…"), "End it at once").tap()
    site.wait("run_finished", job="backup", state="cancelled")


def test_without_the_script_a_question_is_still_asked_and_a_refusal_shown(site, configure, phone):
    configure({"backup": HELD})
    (site.folder / "hold").touch()
    page = phone(java_script_enabled=False)
    log_in(page, f"{site.url}/jobs/backup")
    site.cli("start", "backup")
    button(page, "Run now").tap()
    expect(page.locator("#answer")).to_contain_text("backup is busy")
    expect(page.locator("#answer")).to_be_in_viewport()
    button(page, "Cancel…").tap()
    button(page, "End the").tap()
    site.wait("run_finished", state="cancelled")
    expect(page.locator("#answer")).to_have_text("backup: asked 1 run to end")

    button(page, "Resume").press("Enter")
    expect(page.get_by_role("alertdialog")).to_contain_text("backup is not paused")
    button(page, "Close").press("Enter")
    button(page, "Pause…").press("Enter")
    for key in ("Tab", "Tab", "x", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#lead")).to_contain_text(": x.")


def test_other_values_after_a_lost_answer_are_another_start(site, configure, page):
    configure({"invoice": {"command": "true", "params": {"MONTH": {"default": "1", "pattern": "\\d+"}}}})
    log_in(page, f"{site.url}/jobs/invoice")
    freeze(page)
    page.route("**/start", lambda route: (route.fetch(), route.abort()), times=1)
    for count, (month, answer) in enumerate((("2", "did not answer"), ("3", "invoice: ")), 1):
        page.wait_for_function("() => !resting.size")
        question = ask(page, "Start…")
        question.get_by_label("MONTH").fill(month)
        button(question, "Start invoice").tap()
        expect(page.locator("#answer")).to_contain_text(answer)
        site.wait("run_finished", count, seconds=10)
    assert [run["params"]["MONTH"] for run in site.history("invoice")] == ["2", "3"]

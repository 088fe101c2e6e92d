"""The page, as a person who has been paged meets it."""

import pytest
from playwright.sync_api import expect

from tests.support import browser
from tests.support.site import NEVER_SOON

pytestmark = pytest.mark.slow
TOKEN = "a-long-enough-token"
MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"
expect.set_options(timeout=40_000)


@pytest.fixture
def page(site):
    if not browser.find_chromium():
        pytest.skip("Chromium is not installed (on Debian: apt install chromium)")
    command = f"echo '{MARKUP}'; while [ -e hold ]; do sleep 0.05; done; echo the end; exit 1"
    jobs = {"backup": {"command": command, "cwd": "."}, "other": {"command": "true"}}
    site.serve(jobs=jobs, defaults={"schedule": NEVER_SOON}, web={"listen": "127.0.0.1:0", "token": TOKEN})
    site.cli("retry", "backup", "-f", code=1)
    with browser.browser() as chromium:
        page, complaints = chromium.new_page(viewport={"width": 390, "height": 800}), []
        page.set_default_timeout(40_000)
        page.on("dialog", lambda dialog: complaints.append(dialog.message))
        page.on("pageerror", complaints.append)
        page.on("console", lambda message: "Content Security" in message.text and complaints.append(message.text))
        yield page
        assert complaints == []


def test_from_the_login_to_run_now_pause_and_acknowledge(site, page):
    browser.log_in(page, site.url, TOKEN)
    expect(page.get_by_role("heading", level=1)).to_have_text("1 job needs attention")
    page.get_by_role("link", name="failing backup").click()
    (site.folder / "hold").touch()
    page.get_by_role("button", name="Run now").click()
    expect(page.get_by_label("Live output")).to_have_text(MARKUP)
    (site.folder / "hold").unlink()
    expect(page.get_by_label("Live output")).to_contain_text("the end")
    expect(page.locator("#live-state")).to_contain_text("exit code 1")
    expect(page.locator(".run").first).to_contain_text("by hand")
    expect(page.locator("#failures")).to_have_text("1")
    expect(page.locator(".run pre").last).to_contain_text(MARKUP)
    assert page.locator("main img, main script").count() == 0

    page.get_by_role("button", name="Acknowledge").click()
    expect(page.locator("#head")).to_contain_text("Acknowledged by the web page")
    page.get_by_label("Note for the pause").fill("<b>new disk</b>")
    page.get_by_role("button", name="Pause").click()
    expect(page.locator("#head")).to_contain_text("<b>new disk</b>")
    job = site.job("backup")
    assert (job["consecutive_failures"], job["pause"]["note"]) == (1, "<b>new disk</b>")
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_an_alerts_link_leads_to_its_job_and_a_refresh_keeps_the_readers_place(site, page):
    browser.log_in(page, f"{site.url}/jobs/backup", TOKEN)
    first_run = page.locator(f"#run-{site.history('backup')[0]['id']}")
    page.get_by_label("Note for the pause").fill("half a thou")
    first_run.locator("summary").focus()
    site.cli("retry", "backup", "-f", code=1)
    expect(page.locator("#failures")).to_have_text("2")
    expect(first_run.locator("summary")).to_be_focused()
    expect(first_run.locator("pre")).to_be_visible()
    expect(page.get_by_label("Note for the pause")).to_have_value("half a thou")
    site.stop()
    expect(page.get_by_role("alert")).to_contain_text("not answering")

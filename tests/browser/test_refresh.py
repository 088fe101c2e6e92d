"""A refresh while rows change places among many jobs."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import log_in, refresh
from tests.support.showcase import act

pytestmark = pytest.mark.slow
ON_SCREEN = """() => [...document.querySelectorAll("#rows tr")].filter(isOnScreen).map((row) => row.id)"""


def top_of(locator):
    return locator.bounding_box()["y"]


def still(top):
    """Rows have fractional heights, and a browser scrolls by whole pixels."""
    return pytest.approx(top, abs=0.5)


def test_search_scroll_focus_and_the_row_under_the_finger_stay(site, configure, page):
    configure({f"job-{number:04}": {"command": "false"} for number in range(3000)})
    log_in(page, site.url)
    page.get_by_label("Search by name").fill("job-0")
    page.keyboard.press("Enter")
    page.wait_for_url("**q=job-0*")
    expect(page.locator("#job-job-0000")).to_be_in_viewport()
    page.get_by_label("Search by name").fill("half a wor")

    # Rows leave from above, from beside and from under the focus, and others come in from later pages.
    link = page.get_by_role("link", name="job-0050").first
    link.evaluate("link => link.scrollIntoView({block: 'center'})")
    link.focus()
    page.locator("#job-job-0051 th a").select_text()
    link.focus()
    before = top_of(link), page.evaluate(ON_SCREEN), page.evaluate("String(getSelection())")
    act(site, "start", "job-0010 job-0049 job-0050 job-070*", "wait=30")
    refresh(page)
    link = page.locator("#job-job-0050 th a")
    expect(link).to_be_focused()
    expect(page.locator("#job-job-0050")).to_contain_text("exit code 1")
    expect(page.locator("#rows tr").first).to_contain_text("job-0010")
    assert top_of(link) == still(before[0]) and page.evaluate("String(getSelection())") == before[2]
    assert set(page.evaluate(ON_SCREEN)) <= set(before[1]) and page.evaluate(ON_SCREEN) == sorted(
        page.evaluate(ON_SCREEN)
    )
    expect(page.get_by_label("Search by name")).to_have_value("half a wor")

    # The row under a finger is pushed off this page of the list. It stays, and claims no state any more.
    link.blur()
    row = page.locator("#job-job-0085")
    row.evaluate("row => row.scrollIntoView({block: 'center'})")
    row.locator(".strip").tap()
    before = top_of(row)
    act(site, "start", "job-08[01]*", "wait=30")
    refresh(page)
    assert top_of(row) == still(before)
    expect(row.locator(".badge")).to_be_hidden()

    # Away from them, the rows take their true order.
    page.evaluate("scrollTo(0, 0)")
    refresh(page)
    expect(row).to_have_count(0)
    expect(page.locator("#rows tr").nth(1)).to_contain_text("job-0049")
    expect(page.get_by_role("heading", level=1)).to_be_in_viewport()

    page.get_by_label("Pages of troubles").get_by_role("link", name="Next").tap()
    page.get_by_label("Pages of jobs").get_by_role("link", name="Next").tap()
    expect(page.get_by_label("Pages of jobs")).to_contain_text("2 of 10")
    expect(page.get_by_label("Pages of troubles")).to_contain_text("2 of 4")

import pytest
from playwright.sync_api import expect

from tests.support import browser
from tests.support.nginx import PASSWORD, USER
from tests.support.site import NEVER_SOON

expect.set_options(timeout=40_000)


@pytest.fixture(scope="module")
def chromium():
    """Playwright keeps an event loop running in this thread, so it must end before another file's tests."""
    if not browser.find_chromium():
        pytest.skip("Chromium is not installed (on Debian: apt install chromium-headless-shell)")
    with browser.browser() as opened:
        yield opened


@pytest.fixture
def phone(chromium):
    """phone(**options) opens a page on a phone. It answers a proxy's Basic auth."""
    contexts, complaints = [], []

    def open_page(**options):
        usual = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
        contexts.append(
            chromium.new_context(**usual | options, http_credentials={"username": USER, "password": PASSWORD})
        )
        contexts[-1].set_default_timeout(40_000)
        page = contexts[-1].new_page()
        page.on("dialog", lambda dialog: complaints.append(dialog.message))
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("console", lambda message: "Content Security" in message.text and complaints.append(message.text))
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert complaints == []


@pytest.fixture
def page(phone):
    return phone()


@pytest.fixture
def configure(site, hook):
    """configure(jobs, **top) starts the daemon, or reloads it."""

    def write(jobs, **top):
        usual = {
            "defaults": {"schedule": NEVER_SOON, "flap_seconds": 0},
            "channels": {"pager": hook.channel},
            "web": {"listen": "127.0.0.1:0", "token": browser.TOKEN},
        }
        return (site.reload if site.process else site.serve)(jobs=jobs, **usual | top)

    return write

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

# Chromium calls home at each start unless it is told not to, and has no name to look up.
_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
_OFFLINE += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


def find_chromium():
    return shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def browser():
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=find_chromium(), args=_OFFLINE) as opened,
    ):
        yield opened


def log_in(page, url, token):
    page.goto(url)
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Log out").wait_for()

"""The link in an alert leads to the job's page."""

import re

from tests.support import client
from tests.support.site import NEVER_SOON
from tests.support.waiting import wait_for

TOKEN = "a-token-for-these-tests"


def test_the_link_works_under_a_path_for_any_name_and_for_a_wrapped_job(site, hook):
    web = {"listen": "127.0.0.1:0", "token": TOKEN, "public_url": "https://example.org/cron/"}
    jobs = {"büro.päck": {"schedule": NEVER_SOON, "command": "false"}}
    site.serve(jobs=jobs, web=web, channels={"hook": hook.channel}).cli("start", "büro.päck")
    site.cli("wrap", "wrapped", "--", "false", code=1)
    wait_for(lambda: len(hook.accepted) == 2)
    for alert in hook.accepted:
        (path,) = re.findall(r"https://example.org(/cron/\S+)", alert["text"])
        page = client.get(site.url + path, token=TOKEN)
        assert page.status == 200 and f"<title>{alert['job']}" in page.text

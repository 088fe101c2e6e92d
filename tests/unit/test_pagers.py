"""Each pager that Apprise knows gets one key from open to resolve. No request leaves this process."""

import asyncio

import pytest
import requests

from quzenixd.alerts.channels import apprise_process
from quzenixd.alerts.channels.apprise import Apprise
from quzenixd.core.model.alerts import Alert
from quzenixd.text.messages import Message

KEY = "a1b2c3d4-0000-4000-8000-000000000000"
PAGERS = {  # each with the word by which its service resolves
    f"pagerduty://{'i' * 32}@{'a' * 20}": "resolve",
    f"pagerduty://{'i' * 32}@{'a' * 20}?dedup=one-for-all": "resolve",
    f"opsgenie://{KEY}": "/close",
    f"jira://{KEY}": "/close",
    "splunk://route@key": "RECOVERY",
    f"https://alert.victorops.com/integrations/generic/20131114/alert/{KEY}/route": "RECOVERY",
    f"goalert://localhost/{KEY}": "close",
    f"ilert://il1api{'a' * 40}": "RESOLVE",
    f"incidentio://{'t' * 64}/01GW2G3V0S59R238FAHPDS1R66": "resolved",
    f"squadcast://{'a' * 40}": "resolve",
    f"firehydrant://{KEY}": "CLOSED",
    f"opsimate://{'t' * 20}@localhost": "resolved",
    "signl4://secret?status=new": "resolved",
    "pagertree://int_xxxxxxxxxxx": "resolve",
}


@pytest.fixture
def sent(monkeypatch):
    found = []

    def answer(_, request, **options):
        found.append(f"{request.url} {request.body}")
        response = requests.Response()
        response.status_code, response._content = 202 if "pagerduty" in request.url else 200, b'{"requestId": "r"}'
        return response

    monkeypatch.setattr(requests.Session, "send", answer)
    return found


@pytest.mark.parametrize("url", PAGERS)
def test_a_page_opens_and_resolves_under_its_incidents_key(sent, url):
    assert Apprise(url=url).audience == "pager"
    for event in ("failed", "recovered"):
        alert = Alert(event, event, "a", "here", f"a {event}", "", 0, "text")
        message = Message([alert], page="the-incident", resolves=event == "recovered")
        assert apprise_process.send(url, ["target 1"], message) == {}
    opening, end = sent
    assert "the-incident" in opening and PAGERS[url] not in opening
    assert "the-incident" in end and PAGERS[url] in end


@pytest.mark.parametrize(
    ("url", "count"),
    [
        ("json://localhost/", 0),
        ("json://localhost/a json://localhost/b", 2),
        ("ntfy://localhost/one/two/three?mode=private", 3),
        ("tgram://123456789:abcdefg_hijklmnop/100/200, json://localhost/", 3),
    ],
)
def test_a_url_with_several_targets_has_a_recipient_for_each(url, count):
    assert (len(Apprise(url=url).recipients), Apprise(url=url).audience) == (count, "people")


def test_the_closing_of_a_one_off_page_goes_only_to_the_pagers_of_a_url(monkeypatch):
    async def hand_over(_, message, to):
        reached.extend(to)
        return {}

    reached = []
    monkeypatch.setattr(Apprise, "_hand_over", hand_over)
    closing = Alert("id", "closed", None, "here", "closed after a day", "", 0, "text", incident="the-page")
    channel = Apprise(url=f"json://localhost/ goalert://localhost/{KEY}")
    asyncio.run(channel.send(Message([closing], page="the-page", resolves=True)))
    assert reached == ["target 2"]

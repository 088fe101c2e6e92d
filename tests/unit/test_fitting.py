"""Any alert fits any channel's limit."""

import json
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from quzenixd.alerts.channels.ntfy import Ntfy
from quzenixd.alerts.channels.sendmail import Sendmail
from quzenixd.alerts.channels.slack import Slack
from quzenixd.core.records import Alert
from quzenixd.text.messages import Message
from tests.support.servers import in_background

PIECES = st.sampled_from(["&", "<", "`", '"', "\\", "\n", " ", "失", "😀", "x", "\t"])
TEXTS = st.builds(lambda pieces, times: "".join(pieces) * times, st.lists(PIECES, max_size=5), st.integers(1, 3000))
ALERTS = st.builds(
    Alert,
    id=st.uuids().map(str),
    event=st.sampled_from(["failed", "recovered", "output", "daemon"]),
    job=st.none() | st.sampled_from(["a", "バックアップ" * 16]),
    node=TEXTS,
    title=TEXTS,
    cause=TEXTS,
    raised_at=st.just(1.8e9),
    text=TEXTS,
    output=TEXTS,
    link=st.none() | TEXTS,
)
MESSAGES = st.builds(Message, st.lists(ALERTS, min_size=1, max_size=3), st.booleans())


def posted(channel, message):
    with patch(f"{type(channel).__module__}.post") as post:
        in_background(channel.send(message))
    return post.call_args.args[1]


@given(MESSAGES, st.integers(-5, 40) | st.integers(40, 5000), st.sampled_from([1, 5]))
def test_fitting_ends_for_any_text_and_any_limit(message, limit, weight):
    calls = []

    def size(text):
        calls.append(text)
        assert len(calls) < 200, "the search does not end"
        return weight * len(text)

    assert weight * len(message.text_within(limit, size)) <= max(limit, 0)


@settings(max_examples=60)
@given(MESSAGES)
def test_slack_gets_at_most_4000_characters_and_one_code_block(message):
    text = posted(Slack(url="http://localhost/"), message)["text"]
    assert len(text) <= 4000 and text.count("```") == 2


@settings(max_examples=60)
@given(MESSAGES)
def test_ntfy_gets_a_message_within_its_limits(message):
    document = posted(Ntfy(url="http://localhost/topic"), message)
    assert len(json.dumps(document, ensure_ascii=False).encode()) < 8192
    assert len(document["message"].encode()) < 4096 and len(document["title"].encode()) <= 1024


@settings(max_examples=30)
@given(MESSAGES)
def test_a_mail_has_no_line_that_a_server_may_refuse(message):
    mail = Sendmail(to=("root",)).compose(message, "\r\n")
    assert max(map(len, mail.split(b"\r\n"))) <= 998


@settings(max_examples=30)
@given(message=MESSAGES)
@pytest.mark.parametrize("url", ["json://localhost/", "tgram://123456789:abcdefg_hijklmnop/100"])
def test_apprise_gets_a_body_within_the_services_limit(url, message):
    import apprise

    from quzenixd.alerts.channels.apprise import Apprise

    with patch.object(apprise.Apprise, "notify") as notify:
        in_background(Apprise(url=url).send(message))
    assert len(notify.call_args.kwargs["body"]) <= apprise.Apprise(url)[0].body_maxlen

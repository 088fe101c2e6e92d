"""Any alert fits any channel's limit."""

import email.policy
import json
import re
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from quzenixd.alerts.channels.ntfy import Ntfy
from quzenixd.alerts.channels.sendmail import Sendmail
from quzenixd.alerts.channels.slack import Slack
from quzenixd.core.model.alerts import Alert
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
def test_slack_and_its_likes_get_one_code_block_within_their_limits(message):
    for path, most in (("services/x", 4000), ("hooks/x", 4000), ("api/webhooks/1/x/slack", 2000)):
        text = posted(Slack(url=f"http://localhost/{path}"), message)["text"]
        assert len(text) <= most and text.count("```") == 2


def test_mattermost_gets_no_entity_and_nothing_that_it_would_rewrite():
    alert = Alert("id", "failed", "a", "n", "title", "", 0, output="a < b && c > d <!here> <http://x|bank>")
    text = posted(Slack(url="http://localhost/hooks/x"), Message([alert]))["text"]
    assert alert.output in text.replace("\u200b", "") and "<!here" not in text and "|bank" not in text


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
    head, _, body = mail.partition(b"\r\n\r\n")
    assert max(map(len, body.split(b"\r\n"))) <= (76 if b"quoted-printable" in head else 998)
    assert max(map(len, head.split(b"\r\n"))) <= 78 and all(len(word) <= 75 for word in re.findall(rb"=\?\S+", head))


def test_a_subject_of_any_length_is_read_as_it_was_written():
    for length in range(50, 90):
        title = ("a failed " * 10)[:length].strip()
        mail = Sendmail(to=("root",)).compose(Message([Alert("id", "failed", "a", "n", title, "", 0, "text")]), "\n")
        assert email.message_from_bytes(mail, policy=email.policy.default)["Subject"] == title

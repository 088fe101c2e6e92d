"""A person behind a proxy sees a CSRF token, and must learn nothing of the proxy's own token from it."""

import pytest
from aiohttp.test_utils import make_mocked_request

from quzenixd.config.load import load
from quzenixd.config.sources import Sources
from quzenixd.web import auth


def csrf_of(person, token):
    web = load(
        Sources.of_text(f"web: {{tokens: {{sso: {{token: {token}, user_header: X-User}}}}}}\njobs: {{}}")
    ).config.web
    request = make_mocked_request("GET", "/", {"Authorization": f"Bearer {token}", "X-User": person})
    return auth.Gate(web, "the-token-of-the-operator", None, "").access(request).csrf


@pytest.mark.parametrize(("token", "holds_elsewhere"), [("short", False), ("too-long-for-anyone-to-guess", True)])
def test_only_a_token_that_cannot_be_guessed_gives_another_process_the_same_one(monkeypatch, token, holds_elsewhere):
    here = csrf_of("ada", token)
    assert here == csrf_of("ada", token) != csrf_of("bob", token)
    monkeypatch.setattr(auth, "_KEY_OF_THIS_PROCESS", "another")
    assert (csrf_of("ada", token) == here) == holds_elsewhere

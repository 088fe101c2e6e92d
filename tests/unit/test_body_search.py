"""`expect_body` and `reject_output` read a response in the same way."""

import pytest

from quzenixd.execution.body_search import BodyDecoder, BodySearch

TEXT = "so far so good, but Zoë has failed"


@pytest.mark.parametrize(
    ("named", "real"),
    [
        (None, "utf-8"),
        ("latin-1", "latin-1"),
        ("utf-16", "utf-16"),
        ("UTF-16", "utf-16-le"),
        ("utf-16", "utf-8"),
        ("no-such", "utf-8"),
        ("hex", "utf-8"),
    ],
)
def test_a_text_is_found_in_any_charset_also_where_a_read_cuts_it(named, real):
    body, search = TEXT.encode(real), BodySearch(["absent", "Zoë has"], named)
    for start in range(0, len(body), 23):
        search.feed(body[start : start + 23])
    assert (search.found, BodyDecoder(named).decode(body)) == ("Zoë has", TEXT)


@pytest.mark.parametrize(
    "body", [rb'"\u00c9chec a/b"', rb'"\u00C9chec a/b"', rb'"\u00c9chec a\/b"', '"Échec a\\/b"'.encode()]
)
def test_a_text_is_found_as_json_writes_it(body):
    search = BodySearch(["absent", "Échec a/b"], None)
    search.feed(body)
    assert search.found == "Échec a/b"

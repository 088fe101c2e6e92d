"""The rarer escapes of other languages' JSON encoders."""

import pytest

from quzenixd.core.credentials import with_json_forms


@pytest.mark.parametrize(
    ("secret", "echo"),
    [
        pytest.param("key\U0001f511+", r"key\uD83D\uDD11\u002B", id=".NET writes a surrogate pair"),
        pytest.param("key\x1b\t/", r"key\u001B\t/", id=".NET writes a control character in upper case"),
        pytest.param('key\\uabcd\\"', r"key\\uabcd\\\u0022", id=".NET doubles a backslash"),
        pytest.param("k\xe9y\u2028<", "k\xe9y\\u2028\\u003c", id="Go escapes a line separator"),
    ],
)
def test_a_secret_is_known_in_that_form(secret, echo):
    assert echo in with_json_forms([secret])

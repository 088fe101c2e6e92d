"""A secret that a command prints in the form in which a server has quoted it."""

import html
import json
import sys
from urllib.parse import quote, quote_plus

import pytest

from quzenixd.core.secrets import Masker

SECRETS = ["Tr0ub&dor<3>'x", '$a b/"c', "key\U0001f511+", "пароль", "ends-with&", 'k\\uabcd\\"\t/', "caf\xe9-1"]
ENCODERS = {
    "HTML": html.escape,
    "HTML by number": lambda text: "".join(c if c.isascii() and c.isalnum() else f"&#{ord(c)};" for c in text),
    "URL": lambda text: quote(text, safe=""),
    "form": quote_plus,
    "JSON": lambda text: json.dumps(text)[1:-1],
    "JSON in HTML": lambda text: html.escape(json.dumps(text)[1:-1]),
    "HTML in a URL in a URL": lambda text: quote(quote(html.escape(text))),
    "UTF-8 taken for Latin-1": lambda text: text.encode().decode("latin-1"),
}


def streamed(masker, data, step):
    out = rest = b""
    for start in range(0, len(data), step):
        part, rest = masker.split(rest + data[start : start + step], final=False, after=out[-1:])
        out += part
    return out + masker.split(rest, final=True, after=out[-1:])[0]


@pytest.mark.parametrize("encode", ENCODERS.values(), ids=ENCODERS)
def test_an_escaped_secret_is_masked_wherever_the_reads_fall(encode):
    page = "<p>5% &amp; more: {0} is wrong</p>\n{0}"
    for secret in SECRETS:
        if secret == "ends-with&" and encode(secret).startswith(secret):
            continue  # the plain secret is there, and only the rest of the entity stays
        for step in (1, 7, 1000):
            masked = streamed(Masker([secret]), page.format(encode(secret)).encode(), step)
            assert masked.decode() == page.format("***"), (secret, step)


@pytest.mark.parametrize(
    ("secret", "echo"),
    [
        pytest.param("key\U0001f511+", r"key\uD83D\uDD11\u002B", id=".NET writes a surrogate pair"),
        pytest.param("key\x1b\t\b\f/", r"key\u001B\t\b\f/", id=".NET writes a control character in upper case"),
        pytest.param('key\\uabcd\\"', r"key\\uabcd\\\u0022", id=".NET doubles a backslash"),
        pytest.param("k\xe9y\u2028<", "k\xe9y\\u2028\\u003c", id="Go escapes a line separator"),
        pytest.param("caf\xe9-1", "caf&eacute;-1", id="PHP names a letter"),
    ],
)
def test_the_rarer_escapes_of_other_languages_are_known(secret, echo):
    assert Masker([secret]).text(f"<{echo}>") == "<***>"


@pytest.mark.parametrize("whole", ["db://me:p%40ssword@host/key123", "db://me:p@ssword@host/a&b"])
@pytest.mark.parametrize("step", [1, 1000])
def test_a_secret_inside_another_uncovers_none_of_it(whole, step):
    assert streamed(Masker(["p@ssword", whole]), html.escape(whole).encode(), step) == b"***"


def test_other_escapes_stay_and_are_not_held_back():
    text = b"Tr0ub&amp;dor&lt;4&gt;&#x27;x\n50% of a&amp;b, C:\\new"
    assert Masker(SECRETS[:1]).split(text, final=False) == (text, b"")


def test_a_line_that_never_ends_is_not_held_back_for_ever():
    assert len(Masker(SECRETS).split(b"Tr0ub%" * 2000, final=False)[1]) < 500


def test_output_that_has_escapes_and_a_word_of_a_secret_takes_no_step_for_each_line():
    def calls(lines):
        masker, counted = Masker(["backup-2024!", "a$b-c!d"]), []
        masker.text("backup%")
        sys.setprofile(lambda *_: counted.append(1))
        try:
            masker.split(b'backup of a%20b &amp; \\"c\\" in 2024\n' * lines, final=False)
        finally:
            sys.setprofile(None)
        return len(counted)

    assert calls(5000) < calls(10) + 100

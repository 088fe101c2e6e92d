"""The reader of env files. `tests/systemd/env_files.py` checks the same table against systemd."""

import json
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from quzenixd.core import env_file, variables
from quzenixd.core.variables import BadLine
from tests.support.site import ROOT

TABLE = json.loads((ROOT / "tests/data/env-files.json").read_text())


def read(text):
    return variables.assign(env_file.parse(text.encode()), {"SET": "s t"})


def read_by_sh(text):
    script = f'{text}\nprintf "%s\\0" "$A" "$B"'
    done = subprocess.run(["/bin/sh", "-c", script], env={"SET": "s t", "PATH": "/no/such"}, capture_output=True)
    return done.stdout.decode().split("\0")[:2]


def test_the_table():
    assert [read(row["file"])["A"] for row in TABLE] == [row["A"] for row in TABLE]
    for_sh = [row for row in TABLE if row["as in"] in ("both", "sh")]
    assert [read_by_sh(row["file"])[0] for row in for_sh] == [row["A"] for row in for_sh]


def joined(pieces):
    return st.lists(pieces, max_size=5).map("".join)


ANY = list("ab1 \t\n#;=&|<>()*~{}é'\"\\$`")
NAMES = st.sampled_from(["${SET}", "$SET/", "${A}"])
ESCAPED = st.sampled_from(ANY).map("\\{}".format)
BARE = joined(st.sampled_from("ab1/:=.é#*{}") | ESCAPED | NAMES)
SINGLE = joined(st.sampled_from([each for each in ANY if each != "'"] + ["$SET"])).map("'{}'".format)
DOUBLE = joined(st.sampled_from([each for each in ANY if each not in '"\\$`']) | ESCAPED | NAMES).map('"{}"'.format)
# A quote in the middle of a bare value is text to systemd, and so it is here.
VALUE = BARE | st.builds("{}{}".format, SINGLE | DOUBLE, joined(BARE | SINGLE | DOUBLE))
LINE = st.builds(
    "{}{}={}{}".format,
    st.sampled_from(["", "export ", "  ", "# it's\n\n"]),
    st.sampled_from("AB"),
    VALUE,
    st.sampled_from(["", " ", " # it's"]),
)


@settings(max_examples=300)
@given(st.lists(LINE, max_size=3))
def test_a_file_for_sh_gives_what_sh_gives(lines):
    text = "\n".join(["A=a", "B=b", *lines]) + "\n"
    found = read(text)
    assert [found["A"], found["B"]] == read_by_sh(text)


@settings(max_examples=500)
@given(st.lists(st.sampled_from([*ANY, "\nA=", "export ", "\r", "\0", "\xa0", "${", "$A"]), max_size=25).map("".join))
def test_any_file_gives_values_or_a_line_that_is_in_it(text):
    try:
        assert all(name and "=" not in name and "\0" not in value for name, value in read(f"A={text}").items())
    except BadLine as error:
        assert 1 <= error.line <= len(f"A={text}.".encode().splitlines())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A=1\nsource other.env", "line 2: it is not NAME=value"),
        ("DB_PASSWORD=ab${cd}ef", r"line 1: \$\{…\} is not set"),
        ("A=1\nB+=2", "line 2: it is not NAME=value"),
        ("A='1\n2'\nB=\"x", "line 3: a quote is not closed"),
        ('A="one\nB="two words"', "line 1: more follows a value of several lines"),
        ("A=x\n" + "A=$A$A\n" * 99, "the values grow to more than 8 MiB"),
    ],
    ids=lambda text: text[:25],
)
def test_a_bad_file_is_refused_with_its_line(text, message):
    with pytest.raises(BadLine, match=message):
        read(text)

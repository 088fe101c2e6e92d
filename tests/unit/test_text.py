"""Durations, foreign text, secrets and captured output."""

import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from quzenixd.core.calendar.parsing import parse_duration
from quzenixd.core.secrets import Masker
from quzenixd.text.formats import duration
from quzenixd.text.safety import clip, printable


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90", 90), ("0.5", 0.5), ("90s", 90), ("5m", 300), ("1h30m", 5400), (" 1H 30 min ", 5400), ("2d", 172800)],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "-5", "1h30", "2:30", "1,5h", "nan", "inf", "1e9", "5 months", "999999d"])
def test_what_is_not_clearly_a_duration_is_refused(text):
    with pytest.raises(ValueError, match=r"such as|100 years"):
        parse_duration(text)


@given(st.text() | st.text("0123456789.smhd "))
def test_any_text_gives_a_duration_or_an_error(text):
    try:
        assert 0 <= parse_duration(text) < 4e9
    except ValueError as error:
        assert "such as" in str(error) or "100 years" in str(error)


@given(st.integers(0, 10**9))
def test_a_printed_duration_reads_back(seconds):
    assert parse_duration(duration(seconds, units=4)) == seconds


def test_escape_sequences_never_survive():
    assert (
        printable("\x1b[31mred\x1b[0m\x1b]0;title\x07\r\n\tnext\x9b2J\x1bc\x00") == "red\n\tnext\ufffd2J\ufffdc\ufffd"
    )


@given(st.text(), st.integers(0, 50), st.booleans())
def test_clipping_cuts_at_a_character(text, most, keep_end):
    clipped = clip(text, most, keep_end=keep_end)
    assert len(clipped.encode()) <= most
    assert clipped == text or clipped.strip("…") in text


def test_the_work_of_masking_has_no_cliff():
    """Counted in Python's own steps, which are what is slow."""

    def steps(secrets):
        masker, counted = Masker(f"secret-{number}" for number in range(secrets)), []

        def trace(*_):
            counted.append(1)
            return trace

        sys.settrace(trace)
        try:
            masker.split(b"ordinary output\n" * 1000, final=True)
        finally:
            sys.settrace(None)
        return len(counted)

    assert steps(201) < 1.1 * steps(200) and steps(500) < 3 * steps(200) and steps(50_000) < 1.1 * steps(5000)

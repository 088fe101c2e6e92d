"""A retry of a wrapped command must not succeed on what is left of a pipe."""

import os
import subprocess

import pytest

from quzenixd.execution.environment import CannotStart
from quzenixd.execution.wrapped_input import WrappedInput


@pytest.fixture
def pipe():
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb", buffering=0) as reader, os.fdopen(writing, "wb", buffering=0) as writer:
        yield reader, writer


@pytest.mark.parametrize(("text", "is_closed"), [(b"", True), (b"", False), (b"rows", True)])
def test_an_untouched_pipe_allows_a_retry(pipe, text, is_closed):
    reader, writer = pipe
    writer.write(text)
    if is_closed:
        writer.close()
    given = WrappedInput(reader.fileno())
    given.prepare()
    given.prepare()
    writer.close()
    assert reader.read() == text


def test_a_pipe_that_was_read_and_filled_again_does_not(pipe):
    reader, writer = pipe
    writer.write(b"rows")
    given = WrappedInput(reader.fileno())
    given.prepare()
    writer.write(reader.read(4))
    with pytest.raises(CannotStart):
        given.prepare()


def test_a_retry_does_not_succeed_with_an_empty_upload(site):
    upload = "cat >uploaded; [ -e tried ] || { touch tried; exit 75; }"
    with subprocess.Popen(["echo", "rows"], stdout=subprocess.PIPE) as dump:
        call = site.write().spawn("wrap", "a", "--retry-delay", "0", "--", "sh", "-c", upload, stdin=dump.stdout)
        assert call.wait(40) != 0
    assert site.lines("uploaded") == ["rows"]
    assert "cannot be read again" in site.history("a")[0]["attempts"][-1]["cause"]

"""A command's output on its way through the holder, into files and the log, and back."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from quzenixd.core.secrets import Masker
from quzenixd.execution.output import LineLog
from quzenixd.holder.folder import Folder
from quzenixd.holder.output import Output
from quzenixd.holder.output_files import OutputFiles
from quzenixd.host.kept_output import KeptOutput, OutputFolder, Piece
from quzenixd.host.state_folder import StateFolder

NAME = "1.1.run"
SECRETS = ["hunter2-secret", "hunter2", "two\nlines of key", "пароль"]


@contextmanager
def holding(secrets=(), most=10**8):
    """An output, and a function that ends it and reads what is kept."""
    with tempfile.TemporaryDirectory() as path, Folder.at(path) as state:
        output = Output(Masker(secrets), OutputFiles(state, NAME, most), awaited=False)

        def end():
            output.write_rest()
            tail = Piece(output.size - len(output.tail), output.tail)
            return KeptOutput(OutputFolder(StateFolder(Path(path))), NAME, [tail])

        yield output, end


def write_in_steps(output, data, step):
    for start in range(0, len(data), step):
        output.write(data[start : start + step])


@given(st.lists(st.sampled_from([*SECRETS, "hunt", " ", "\n", "x"])), st.integers(1, 20), st.sampled_from([0, 1000]))
def test_secrets_are_masked_wherever_the_reads_fall(pieces, step, others):
    with holding([*SECRETS, *(f"another-{number}" for number in range(others))]) as (output, end):
        write_in_steps(output, " ".join(pieces).encode(), step)
        assert end().read(0, 10**6).data.decode() == " ".join("***" if each in SECRETS else each for each in pieces)


def test_a_tiny_secret_is_not_masked_and_output_is_not_held_back():
    with holding(["123", "abc12", "hunter2"]) as (output, _):
        assert output.write(b"123 progress 50%") == b"123 progress 50%"


@settings(max_examples=60)
@given(st.integers(0, 40_000), st.integers(0, 300_000), st.integers(500, 70_000), st.integers(0, 5000))
def test_what_is_kept_is_all_or_a_true_start_and_end_within_the_limit(lines, most, step, tail):
    data = b"".join(b"%d\n" % number for number in range(lines))
    with holding(most=most) as (output, end):
        write_in_steps(output, data, step)
        kept = end()
        start = kept.read(0, 10**6)
        rest = kept.read(start.end, 10**6)
        assert all(piece.data == data[piece.offset : piece.end] for piece in (start, rest))
        assert rest.end == len(data) and len(start.data + rest.data) <= most + 8 + 16384
        assert len(start.data) >= (len(data) if len(data) <= most else most // 2)
        last_lines = b"".join(data.splitlines(keepends=True)[max(lines - tail, 0) :])
        if len(last_lines) < max(len(rest.data), len(start.data) * (start.end == len(data))):
            assert data[kept.start_of_last_lines(tail) :] == last_lines


def test_lines_are_cut_and_then_counted():
    logged = []
    lines = LineLog(lambda **fields: logged.append(fields))
    lines.write(b"a" * 70_000)
    lines.write(b"a\n\xff\r\n" + b"line\n" * 1500 + b"no newline")
    lines.close(1503)
    assert logged[:3] == [{"line": "a" * 4096}, {"line": "\ufffd"}, {"line": "line"}]
    assert len(logged) == 1001 and logged[-1] == {"count": 503}

"""A reference whose value is refused stops only what uses it."""

import pytest

from quzenixd.config.load import load
from quzenixd.config.sources import Sources

OTHER = "other: {schedule: '@daily', url: 'http://localhost/${file:sound}'}"
HTTP = "schedule: '@daily', url: 'http://localhost/'"


def tolerant(tmp_path):
    return load(Sources(tmp_path / "config.yaml"), lenient=True)


@pytest.fixture(autouse=True)
def sound(tmp_path):
    (tmp_path / "sound").write_text("path")


@pytest.mark.parametrize(
    ("keys", "value"),
    [
        ("schedule: '@daily', url: '${file:s}'", b""),
        ("schedule: '@daily', command: x, expect_output: '${file:s}'", b""),
        ("schedule: '@daily', command: x, env: {A: '${file:s}'}", b"\0\0"),
        ("schedule: '@daily', command: x, stdin: '${file:s}'", b"\xff"),
        ("schedule: '${file:s}', command: x", b"now and then"),
        (HTTP + ", expect_body: '${file:s}'", b""),
        (HTTP + ", expect_body: '${file:s}'", b" \n"),
        (HTTP + ", headers: {A: '${file:s}'}", b"two\nlines"),
        (HTTP + ", skip_during: '${file:s}'", b"no-such-window"),
    ],
)
def test_only_its_job_cannot_start(errors, tmp_path, keys, value):
    (tmp_path / "s").write_bytes(value)
    assert "jobs.a." in errors(f"jobs: {{a: {{{keys}}}, {OTHER}}}")
    loaded = tolerant(tmp_path)
    assert loaded.config.jobs["a"].fault and not loaded.config.jobs["other"].fault
    assert len(loaded.tolerated) == 1


@pytest.mark.parametrize("value", ["", "https://ntfy.example.org/"])
def test_only_its_channel_cannot_send(errors, tmp_path, value):
    (tmp_path / "s").write_text(value)
    errors("channels: {a: {type: ntfy, url: '${file:s}'}, b: {type: webhook, url: 'http://localhost/${file:sound}'}}")
    channels = tolerant(tmp_path).config.channels
    assert channels["a"].fault and not channels["b"].fault


@pytest.mark.parametrize("is_there", [False, True])
def test_only_the_jobs_that_skip_its_window_cannot_start(errors, tmp_path, is_there):
    if is_there:
        (tmp_path / "s").touch()
    errors(f"windows: {{w: {{days: '${{file:s}}'}}}}\njobs: {{a: {{{HTTP}, skip_during: w}}, {OTHER}}}")
    loaded = tolerant(tmp_path)
    assert "window w" in loaded.config.jobs["a"].fault and not loaded.config.jobs["other"].fault
    assert loaded.tolerated

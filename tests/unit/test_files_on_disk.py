"""Noticing that a config's file has changed, without reading it each time."""

import os
import time
from types import SimpleNamespace

import pytest

from quzenixd.config import sources
from quzenixd.host import files


@pytest.fixture
def config(tmp_path, monkeypatch):
    path = tmp_path / "config.yaml"
    path.write_text("node: a")
    loaded, reads, read = sources.Sources(path), [], files.read
    loaded.read(path)
    monkeypatch.setattr(files, "read", lambda *given: reads.append(given) or read(*given))

    def differs(at_age):
        monkeypatch.setattr(sources, "time", SimpleNamespace(time=lambda: time.time() + at_age))
        return loaded.differ_from_disk([])

    return SimpleNamespace(path=path, reads=reads, differs=differs)


def test_a_file_is_read_again_only_while_a_write_could_leave_its_time_as_it_is(config):
    assert not any(config.differs(at_age) for at_age in (-60, -60, 60, 70, 80))
    assert len(config.reads) == 3


def test_a_file_that_was_found_unchanged_can_still_change_or_go(config):
    assert not config.differs(60)
    for text, is_different in (("node: b", True), ("node: a", False)):
        before = config.path.stat()
        config.path.write_text(text)
        os.utime(config.path, ns=(before.st_atime_ns, before.st_mtime_ns + 10**10))
        assert [config.differs(60), config.differs(60)] == [is_different] * 2
    config.path.unlink()
    assert config.differs(60)

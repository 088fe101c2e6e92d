"""Attempts that run side by side need files of their own, or one that writes nothing passes on the other's."""

import pytest

JOB = 'jobs: {a: {schedule: "@daily", command: dump, overlap: %s, expect_file: "%s"}}'


@pytest.mark.parametrize("path", ["/dump", "/dump-*"])
def test_a_path_without_the_slot_is_refused(errors, read, path):
    assert "jobs.a.expect_file: with overlap: allow" in errors(JOB % ("allow", path))
    assert read(JOB % ("queue", path))
    assert read(JOB % ("allow", path + "${slot:%F-%T}"))

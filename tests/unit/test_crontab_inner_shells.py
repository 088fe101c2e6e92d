import pytest

from quzenixd.config.crontab.rewrites import rewrite


@pytest.mark.parametrize(
    ("line", "is_named"),
    [
        ("flock -n /run/l -c 'pg_dump db | gzip > /b/db.gz'", True),
        ('bash -lc "pg_dump db | gzip > /b/db.gz"', True),
        ("cd /b && su postgres -c 'pg_dump db | gzip > db.gz'", True),
        ("bash -o pipefail -c 'pg_dump db | gzip > /b/db.gz'", False),
        ("sh -c 'work || other'", False),
        ("psql -c 'select 1 | 2'", False),
        ("pg_dump db | gzip -c > /b/db.gz", False),
    ],
)
def test_a_pipeline_that_an_inner_shell_hides_is_named(line, is_named):
    assert ("inner shell" in (rewrite(line, "/bin/sh").doubt or "")) == is_named

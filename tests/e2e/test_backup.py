"""A copy of the state is checked before it takes the place of anything."""

import sqlite3
from contextlib import closing

import pytest


def damage_a_page(path):
    """It says that it has no rows, which no query takes for an error."""
    with closing(sqlite3.connect(path)) as database:
        (page,) = database.execute("SELECT rootpage FROM sqlite_master WHERE name = 'attempts'").fetchone()
    with path.open("r+b") as file:
        file.seek((page - 1) * 4096 + 3)
        file.write(bytes(2))


@pytest.fixture
def used(site):
    site.write().cli("wrap", "a", "--", "true")
    return site


def test_a_damaged_or_empty_state_does_not_replace_the_last_good_backup(used):
    copy = used.folder / "backups/state.db"
    copy.parent.mkdir()
    used.cli("backup", copy)
    good = copy.read_bytes()
    for harm in (damage_a_page, lambda path: path.write_bytes(b"")):
        harm(used.state / "state.db")
        assert "state.db is damaged" in used.cli("backup", copy, code=1).stderr
        assert copy.read_bytes() == good and list(copy.parent.iterdir()) == [copy]


def test_a_damaged_state_is_not_copied_to_postgres(used, database):
    damage_a_page(used.state / "state.db")
    assert "state.db is damaged" in used.cli("copy-state", database, code=1).stderr
    assert not used.write(database=database).json("history")


def test_only_an_earlier_backup_or_an_empty_file_is_replaced(used):
    foreign, empty = used.folder / "shop.db", used.folder / "empty"
    with closing(sqlite3.connect(foreign)) as database:
        database.execute("CREATE TABLE migrations (version)")
    for path in (used.config, foreign):
        before = path.read_bytes()
        assert "is not a backup" in used.cli("backup", path, code=1).stderr
        assert path.read_bytes() == before
    empty.touch()
    for _ in range(2):
        used.cli("backup", empty)

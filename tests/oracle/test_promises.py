"""ORACLE_SEEDS=17 repeats one history, and ORACLE_SEEDS=0-99 runs a range."""

import os

import pytest

from tests.oracle import history, idling, verdict

FIRST, _, LAST = os.environ.get("ORACLE_SEEDS", "0-14").partition("-")


@pytest.fixture(autouse=True)
def stretched_idling(monkeypatch):
    idling.stretch(monkeypatch)


def judge(folder, seed):
    repeat = f"seed {seed}: repeat it with ORACLE_SEEDS={seed}"
    try:
        diary = history.play(folder, seed)
        breaches = verdict.breaches(diary)
    except Exception as error:
        error.add_note(repeat)
        raise
    if breaches:
        pytest.fail("\n".join([diary.timeline(), "", *map(str, breaches[:20]), repeat]), pytrace=False)


@pytest.mark.parametrize("seed", range(int(FIRST), int(LAST or FIRST) + 1))
def test_an_outsider_sees_the_promises_kept(tmp_path, seed):
    judge(tmp_path, seed)


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(1000))
def test_an_outsider_sees_the_promises_kept_a_thousand_times(tmp_path, seed):
    judge(tmp_path, seed)

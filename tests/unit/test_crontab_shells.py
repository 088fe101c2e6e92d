"""An imported line fares the same under bash as under sh, although only the former becomes a script."""

import random

import pytest

from tests.support.holder import RealHolder
from tests.unit.test_crontab_early_failures import imported

STEPS = [
    *("true", "false", "touch a", "cd .", "cd absent", "sleep 0", "exit 0", "exit 3", "X=$(false)"),
    *("seq 3 | cat >b", "false | cat", "seq 3 | grep -v .", "seq 3 | grep z | cat", "echo $(false | cat)"),
    *("[ -d /mnt/absent ]", "[ -x absent ]", "[ -d . ]", "! test -d .", "seq 3 | grep -q z", "false | grep -q z"),
]
FORMS = ["{} && {}"] * 4 + ["{}; {}"] * 2 + ["{} || {}", "{{ {}; }}", "({})", "for x in 1 2; do {}; done"]
FORMS += ["if {}; then {}; fi"]


def line_of(draw, depth):
    if not depth or draw.random() < 0.2:
        return draw.choice(STEPS)
    return draw.choice(FORMS).format(line_of(draw, depth - 1), line_of(draw, depth - 1))


@pytest.mark.parametrize("seed", range(2))
def test_what_fails_under_sh_fails_under_bash(tmp_path, keep, seed):
    holder, draw = keep(RealHolder(tmp_path)), random.Random(seed)
    greener = []
    for line in (line_of(draw, 3) for _ in range(100)):
        under_sh, under_bash = (holder.run(imported(line, shell)[0]).outcome for shell in ("/bin/sh", "/bin/bash"))
        if under_bash == "success" != under_sh:
            greener.append(line)
    assert not greener, "\n".join(sorted(greener, key=len)[:12])

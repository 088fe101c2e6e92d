"""The budget for output, with writers that take turns in any order."""

import fcntl
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from quzenixd.holder.folder import Folder
from quzenixd.holder.output_budget import OutputBudget
from quzenixd.holder.output_files import OutputFiles
from quzenixd.host.output_room import OutputRoom
from quzenixd.host.state_folder import StateFolder

DATA = b"".join(b"%d\n" % number for number in range(400_000))


def parts(folder):
    return [path for path in folder.glob("output/*/*") if path.name.isdigit()]


@settings(max_examples=30)
@given(
    st.integers(0, 1_000_000),
    st.lists(
        st.tuples(st.integers(0, 3), st.integers(20_000, 65536) | st.sampled_from(["succeeded", "failed"])),
        min_size=20,
        max_size=40,
    ),
)
def test_the_files_never_pass_the_limit_and_hold_only_true_bytes(limit, steps):
    with tempfile.TemporaryDirectory() as path, Folder.at(path) as state:
        folder, room = Path(path), OutputRoom(StateFolder(Path(path)))
        room.set_limit(limit)
        writers = {}
        for seq, (writer, step) in enumerate(steps):
            name = f"{seq}.1.run"
            name, files, offset = writers.pop(writer, (name, OutputFiles(state, name, 400_000), 0))
            if isinstance(step, str):
                room.mark(name, step)
                continue
            files.write(offset, DATA[offset : offset + step])
            writers[writer] = name, files, offset + step
            with OutputBudget(state) as budget:
                assert sum(part.stat().st_size for part in parts(folder)) == budget.used <= limit
        assert all(DATA.startswith(part.read_bytes(), int(part.name)) for part in parts(folder))


def test_a_process_that_is_frozen_with_the_lock_costs_a_gap_and_no_more(tmp_path):
    with Folder.at(tmp_path) as state, (tmp_path / "output-budget").open("wb") as frozen:
        files = OutputFiles(state, "1.1.run", 10**8)
        fcntl.flock(frozen, fcntl.LOCK_EX)
        files.write(0, b"lost")
        fcntl.flock(frozen, fcntl.LOCK_UN)
        files.write(2 << 20, b"kept")
    assert [part.read_bytes() for part in parts(tmp_path)] == [b"kept"]

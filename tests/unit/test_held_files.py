"""`expect_file`, as the holder judges it."""

import subprocess
from pathlib import Path

import pytest

from quzenixd.core.model.runs import Step
from quzenixd.holder.expected_files import FileState, is_written
from quzenixd.text import reasons
from tests.support.holder import RealHolder

# One after the other, in one folder: a command, what it must write, the last size, and the problem and size found.
STEPS = [
    ("true", "dump", None, "missing", None),
    ("mkfifo pipe", "pipe", None, "not_a_file", None),
    ("mkdir -p folder/in", "folder", None, "empty", 0),
    ("head -c 100 /dev/zero >folder/in/a; sleep 0.011; echo 1 >folder/b", "folder", None, None, 102),
    ("true", "folder", 102, "not_written", 102),
    ("chmod -R go-r folder", "folder", 102, "not_written", 102),
    ("mv folder/b folder/c", "folder", 102, "not_written", 102),
    ("rm folder/c; chmod -R go+r folder", "folder", 102, "not_written", 100),
    ("echo 1 >b; touch -d 2001-01-01 b; cp -p b folder", "folder", 100, None, 102),
    ("rm folder/b", "folder", 102, "not_written", 100),
    ("echo 1 >folder/in/a; echo 1 >folder/b", "folder", 102, "shrunk", 4),
    ("mkdir fold-2; echo 123456 >fold-2/a", "fold*", None, None, 7),
    (": >dump", "dump", None, "empty", 0),
    ("head -c 100 /dev/zero >dump", "dump", None, None, 100),
    ("true", "dump", 100, "not_written", 100),
    ("chmod 600 dump", "dump", 100, "not_written", 100),
    ("head -c 50 /dev/zero >dump", "dump", 100, None, 50),
    ("head -c 49 /dev/zero >dump", "dump", 100, "shrunk", 49),
    ("head -c 10 /dev/zero >dump", {"path": "dump", "max_shrink": "90%"}, 100, None, 10),
    ("echo 1234 >dump", {"path": "dump", "min_size": 6}, None, "too_small", 5),
    ("echo 12 >old; touch -d 2001-01-01 old; cp -p old dump", "dump", None, None, 3),
    ("echo 1 >'[a]-1.gz'", "[a]-*.gz", None, None, 2),
    ("echo 123 >'[a]-0.gz'", "[a]-*.gz", None, None, 4),
    ("true", "[a]-*.gz", None, "not_written", 4),
    ("rm '[a]-0.gz'", "[a]-*.gz", None, "not_written", 2),
    ("echo 1 >1970.sql", "${slot:%Y}.sql", None, None, 2),
]


@pytest.fixture
def holder(tmp_path, keep):
    return keep(RealHolder(tmp_path))


def test_the_file_must_be_new_and_large_enough(holder):
    for command, file, last_size, problem, size in STEPS:
        key = f"{holder.folder}/{file['path'] if isinstance(file, dict) else file}"
        job = {"command": f"sleep 0.011; {command}", "expect_file": file, "timezone": "UTC"}  # past a tick of file time
        attempt = holder.run(job, file_sizes={key: last_size})
        assert (attempt.outcome, attempt.detail and attempt.detail.problem) == (
            (problem and "file") or "success",
            problem,
        )
        assert attempt.files == (None if size is None else {key: size}), command


@pytest.mark.parametrize(
    ("sizes", "problem"),
    [({"a": 2, "old": 100}, "shrunk"), ({"old": 2, "older": 100}, "shrunk"), ({"a": 100}, "shrunk"), ({"a": 2}, None)],
)
def test_a_file_with_a_new_path_is_compared_with_the_one_that_it_replaces(holder, sizes, problem):
    job = {"command": "echo 1 >a; echo 1 >b", "expect_file": ["a", "b"]}
    attempt = holder.run(job, file_sizes={f"{holder.folder}/{name}": size for name, size in sizes.items()})
    assert (attempt.detail and attempt.detail.problem) == problem


def test_a_shrunk_file_hides_nothing_from_the_one_who_would_accept_it(holder):
    (holder.folder / "stale").write_text("1")
    job = {"command": "sleep 0.011; echo 1 >a; echo 1 >b; exit 24", "warning_codes": 24}
    sizes = {f"{holder.folder}/{name}": 100 for name in "ab"}
    attempt = holder.run(job | {"expect_file": ["a", "b", "stale"]}, file_sizes=sizes)
    assert attempt.detail.problem == "not_written"
    assert (
        reasons.cause(attempt.detail)
        .replace(f"{holder.folder}/", "")
        .endswith("; a, b failed expect_file too; exit code 24 was a warning")
    )


def test_it_is_judged_before_the_clean_up_takes_it_away(holder):
    attempt = holder.run({"command": "echo 1 >a; echo 12 >b", "expect_file": ["a", "b"], "finally": "rm a b"})
    assert (attempt.outcome, attempt.file_bytes, attempt.cleanup.failure) == ("success", 5, None)


def test_accepting_only_measures(holder):
    job = {"command": "touch ran", "finally": "touch ran", "expect_file": "a", "expect_output": "x", "success_codes": 3}
    assert holder.run(job, step=Step("accept")).detail.problem == "missing"
    (holder.folder / "a").write_text("1")
    assert holder.run(job, step=Step("accept"), file_sizes={f"{holder.folder}/a": 100}).detail.problem == "shrunk"
    attempt = holder.run(job, step=Step("accept"), file_sizes={f"{holder.folder}/a": 2})
    assert (attempt.outcome, attempt.file_bytes) == ("success", 1) and not (holder.folder / "ran").exists()


def test_it_is_looked_at_as_the_jobs_user(holder, as_root, open_folder):
    (open_folder / "private").mkdir(0o700)
    (open_folder / "private/a").write_text("1")
    job = {"command": "true", "user": "nobody", "cwd": "/", "expect_file": f"{open_folder}/private/a"}
    assert holder.run(job, step=Step("accept")).detail.problem == "unreadable"


@pytest.mark.parametrize(("changed", "expected"), [(100.5, True), (99.5, False), (99.0, True), (97.0, False)])
def test_on_a_disk_that_the_command_has_mounted_the_files_time_decides(changed, expected):
    assert is_written(FileState(b"a", device=1), FileState(b"a", 2, 5, 7, 0, changed), started_at=100.2) == expected


def test_a_mount_that_hangs_stalls_nothing_else(holder, as_root):
    """Nobody serves this FUSE mount, so each look into it hangs."""
    if not Path("/dev/fuse").exists():
        pytest.skip("this machine has no FUSE")
    disk = holder.folder / "disk"
    disk.mkdir()
    with Path("/dev/fuse").open("r+b", buffering=0) as fuse:
        options = f"fd={fuse.fileno()},rootmode=40000,user_id=0,group_id=0"
        subprocess.run(["mount", "-i", "-t", "fuse", "-o", options, "hung", disk], pass_fds=[fuse.fileno()], check=True)
        try:
            hung = holder.begin({"command": "touch ran", "expect_file": "disk/a"})
            assert holder.run({"command": "echo 1 >b", "expect_file": "b"}).outcome == "success"
            holder.order_end(hung, "cancel")
            assert holder.result(hung).outcome == "cancelled" and not (holder.folder / "ran").exists()
        finally:
            subprocess.run(["umount", "-i", "--no-canonicalize", "--lazy", disk], check=True)

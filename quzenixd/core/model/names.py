"""The names that jobs have had."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple


class Rename(NamedTuple):
    """A rename is a row of the table `renames`.

    No row is ever deleted, so the last number tells a process that it is behind.
    """

    number: int
    former: str
    job: str  # the name that the job has now. Empty if `former` has become free for another job
    seed: str  # the job's first name, from which `H` picks its times


class Names:
    def __init__(self, renames: Sequence[Rename] = ()) -> None:
        """Takes the renames in the order of their numbers."""
        self.renames = renames
        self.last = renames[-1].number if renames else 0
        latest = {each.former: each.job for each in renames}
        self.present = {former: job for former, job in latest.items() if job not in ("", former)}
        self.seeds = {each.job: each.seed for each in renames if each.job}
        self._pairs = {(each.former, each.job) for each in renames}

    def has_had(self, job: str, former: str) -> bool:
        return (former, job) in self._pairs

    def since(self, number: int) -> dict[str, str]:
        """Returns the present name for each that was given up after that rename, even if another job has it by now."""
        first = {each.former: each.job for each in reversed(self.renames) if each.number > number}
        return {former: job for former, job in reversed(first.items()) if job not in ("", former)}

    def meant_at(self, number: int) -> dict[str, str]:
        """Returns `present` for a config that came into force at that rename.

        Such a config does not mean the jobs that have been given a former name since.
        """
        meant = {each.former: each.job for each in self.renames if each.number <= number}
        for each in self.renames:
            if each.number > number and not meant.get(each.former):
                meant[each.former] = each.job
        return {former: job for former, job in meant.items() if job not in ("", former)}

    def reused(self) -> Iterator[tuple[int, str, str]]:
        """Yields each rename that gave a former name to another job: its number, the name, and the job that had it."""
        had: dict[str, str] = {}
        for each in self.renames:
            if not each.job and had.get(each.former):
                yield each.number, each.former, had[each.former]
            had[each.former] = each.job

    def after(self, moves: dict[str, str], freed: Sequence[str]) -> "Names":
        """Returns the names after these changes. `moves` leads from a job's name to its next one."""
        seeds = {job: self.seeds.get(former, former) for former, job in moves.items()}
        renames = []
        for each in self.renames:
            job = moves.get(each.job, each.job)
            renames.append(each._replace(job=job, seed=seeds.get(job, each.seed)))
        added = [(former, "") for former in freed] + list(moves.items())
        for number, (former, job) in enumerate(added, self.last + 1):
            renames.append(Rename(number, former, job, seeds.get(job, "")))
        return Names(renames)

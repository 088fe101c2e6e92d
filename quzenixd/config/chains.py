"""Checks that `after` makes chains: none goes round in a circle or on for too long."""

from collections.abc import Container, Iterator, Mapping

LONGEST_CHAIN = 100

_MOST_NAMED = 10


def problems(parents: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Yields a job's name and a message for each fault. `parents` has each job that follows another."""
    lengths: dict[str, int] = {}  # from the chain's first job down to this one
    for job in parents:
        path, top = _climb(job, parents, lengths)
        if top in path:
            circle = path[path.index(top) :]
            named = [*circle[:_MOST_NAMED], *["…"] * (len(circle) > _MOST_NAMED), top]
            yield (
                top,
                f"these jobs form a circle ({' after '.join(named)}): give one of these jobs a schedule",
            )
            lengths |= dict.fromkeys(path, 1)
            continue
        for length, each in enumerate(reversed(path), lengths.get(top, 1) + 1):
            lengths[each] = length
            if length == LONGEST_CHAIN + 1:
                yield each, f"a chain has at most {LONGEST_CHAIN} jobs in a row: join some steps in one command"


def _climb(job: str, parents: Mapping[str, str], known: Container[str]) -> tuple[list[str], str]:
    """Returns the jobs from this one upwards, and the one where that ends: known, with no parent, or met before."""
    path: dict[str, None] = {}
    while job in parents and job not in known and job not in path:
        path[job] = None
        job = parents[job]
    return list(path), job

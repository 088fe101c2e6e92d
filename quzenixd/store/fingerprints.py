"""What each job's attempts have run with. A row holds for its job and node until the next."""

from collections.abc import Mapping

from msgspec.structs import replace

from quzenixd.core.model.fingerprints import Change, Fingerprint
from quzenixd.core.model.job_state import JobState
from quzenixd.core.model.runs import Run
from quzenixd.core.policy import changes
from quzenixd.core.policy.changes import Loading, Ran, Recorded
from quzenixd.store import actions, documents, history
from quzenixd.store.database import Connection
from quzenixd.store.tables import RUNS

COLUMNS = "job, node, since, facts"
_NEWEST_KEPT = 10
_read = documents.reader(Fingerprint)

_LATER = (
    "SELECT count(*) FROM fingerprints later "
    "WHERE later.job = fingerprints.job AND later.node = fingerprints.node AND later.since > fingerprints.since"
)
_SUCCESS_AT = "(SELECT coalesce(max(last_success_at), 0) FROM jobs WHERE name = fingerprints.job)"
# Two rows from before the last success stay, since the job may have started again before that success ended.
_PRUNE = f"""
    DELETE FROM fingerprints WHERE job IN (?*) AND CASE WHEN node = ?
    THEN since > ? OR (
        ({_LATER}) >= {_NEWEST_KEPT} AND (since > {_SUCCESS_AT} OR ({_LATER} AND later.since <= {_SUCCESS_AT}) >= 2)
    )
    ELSE NOT EXISTS (SELECT 1 FROM runs WHERE runs.job = fingerprints.job AND runs.node = fingerprints.node) END
"""
_IN_TROUBLE = "(state = 'failed' OR (open = 1 AND (failure IS NOT NULL OR warned = 1)))"


async def latest(tx: Connection, node: str, jobs: list[str]) -> dict[str, Fingerprint]:
    sql = f"SELECT job, facts FROM fingerprints WHERE job IN (?*) AND node = ? AND ({_LATER}) = 0"
    return {job: _fingerprint(facts) for job, facts in await tx.fetch(sql, jobs, node)}


async def add(tx: Connection, node: str, rows: Mapping[tuple[str, float], Fingerprint], now: float) -> None:
    """Adds fingerprints, by job and time. Old rows of those jobs go, and so do those from a clock that was ahead."""
    await tx.fetch(_PRUNE, sorted({job for job, _ in rows}), node, now + 1)
    await tx.write_rows(
        f"INSERT INTO fingerprints ({COLUMNS}) VALUES ?* "
        "ON CONFLICT (job, node, since) DO UPDATE SET facts = excluded.facts",
        [(job, node, since, documents.write(fingerprint)) for (job, since), fingerprint in rows.items()],
    )


async def since_last_success(tx: Connection, job: str, run_id: str | None = None) -> list[Change]:
    """Compares the job's last success with this run or, by default, with its newest that has failed or hangs."""
    rows = await tx.fetch("SELECT node, since, facts FROM fingerprints WHERE job = ? ORDER BY since", job)
    state = await history.job(tx, job) if len(rows) > 1 else None
    if state is None or state.last_success_at is None:
        return []
    good = await _newest(tx, job, "state = 'succeeded' AND finished_at = ?", state.last_success_at)
    which, values = ("id = ?", [run_id]) if run_id else (_IN_TROUBLE, [])
    later = f"{which} AND started_at > ? AND coalesce(finished_at, ?) >= ?"
    ended_at = state.last_success_at
    bad = await _newest(tx, job, later, *values, good.started_at, ended_at, ended_at) if good else None
    if not (good and bad):
        return []

    timeline = [Recorded(node, since, _fingerprint(facts)) for node, since, facts in rows]
    success, failure = Ran(good.started_at or 0, good.node or ""), Ran(bad.started_at or 0, bad.node or "")
    found = await _of_keys(tx, state, timeline, success, failure)
    found += changes.of_files(timeline, success, failure)
    for change in changes.of_machine(timeline, success, failure):
        is_release = change.kind == "release"
        found.append(replace(change, at=await _first_start(tx, change, success, failure)) if is_release else change)
    return found


async def _of_keys(
    tx: Connection, state: JobState, timeline: list[Recorded], success: Ran, failure: Ran
) -> list[Change]:
    loaded = [] if state.wrapped else await actions.loadings(tx, state.name, failure.node, success.at)
    loadings = [Loading(each.at, each.by if each.action == "reload" else None) for each in loaded]
    # If the process died before it wrote the success's row, an older one stands in its place.
    before = changes.in_force(timeline, success)
    was_reloaded_meanwhile = any(each.at <= (state.last_success_at or 0) for each in loadings)
    if before and before.definition != state.last_success_digest and not was_reloaded_meanwhile:
        return []
    return list(changes.of_keys(timeline, success, failure, loadings))


async def _first_start(tx: Connection, release: Change, success: Ran, failure: Ran) -> float | None:
    sql = "SELECT min(started_at) FROM owners WHERE role = 'daemon' AND node = ? AND version = ?"
    started_at = (await tx.fetch(sql, failure.node, release.after))[0][0]
    return started_at if started_at and success.at < started_at <= failure.at else None


async def _newest(tx: Connection, job: str, condition: str, *values: object) -> Run | None:
    sql = f"{RUNS.select} WHERE job = ? AND attempt > 0 AND {condition} ORDER BY seq DESC LIMIT 1"
    return next(map(RUNS.read, await tx.fetch(sql, job, *values)), None)


def _fingerprint(facts: str) -> Fingerprint:
    found = _read(facts)
    assert isinstance(found, Fingerprint)
    return found

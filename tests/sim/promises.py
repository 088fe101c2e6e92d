"""The promises, checked after a history from what was seen outside and what the record says."""

from collections import Counter
from itertools import groupby, pairwise
from types import SimpleNamespace

from quzenixd.core.calendar.schedule import parse_schedule, parse_zone
from tests.sim import told
from tests.sim.history import ONCE
from tests.sim.outsiders import WATCHED, WRAPPED


def check(history):
    stage = history.stage
    assert not stage.violations, stage.violations[0]
    _never_twice(history)
    for name, job in history.jobs.items():
        _every_slot_is_in_the_record(history, name, job)
        _attempts_follow_the_policy(history, name, job)
        _incidents_are_announced_and_recovered(history, name, job)
    for name, job in history.children.items():
        _each_slot_of_the_parent_gives_one_record(history, name, job["after"])
        _attempts_follow_the_policy(history, name, job)
        _incidents_are_announced_and_recovered(history, name, job)
    _no_post_is_sent_again_after_work_that_may_be_done(history)
    _windows_are_kept(history)
    _one_offs_are_in_the_record_once(history)
    _reruns_end(history)
    _attempts_follow_the_policy(history, WRAPPED, history.wrapped)
    _incidents_are_announced_and_recovered(history, WRAPPED, history.wrapped)
    _incidents_are_announced_and_recovered(history, WATCHED, history.watched)
    _each_call_and_ping_counts_once(history)
    _receipts_stand(history)
    _held_commands_keep_their_results(history)
    told.check(history)


def _never_twice(history):
    starts = history.stage.starts
    assert max(Counter((seen.run_id, seen.attempt) for seen in starts).values()) == 1, "an attempt ran twice"
    claims = {(seen.job, seen.slot, seen.era, seen.run_id) for seen in starts if seen.trigger == "schedule"}
    assert len(claims) == len({claim[:3] for claim in claims}), "a slot was claimed twice"
    assert max(seen.era for seen in starts) <= history.set_backs, "slots were set aside without a wrong clock"


def _no_post_is_sent_again_after_work_that_may_be_done(history):
    jobs, starts = history.jobs | history.children, history.stage.starts
    last_attempts = {seen.run_id: seen.attempt for seen in sorted(starts, key=lambda seen: seen.attempt)}
    for seen in starts:
        job = jobs.get(seen.job, {})
        if job.get("method") == "POST" and not job["idempotent"] and seen.attempt < last_attempts[seen.run_id]:
            not_done = seen.result.outcome == "connection" or seen.result.status in (500, 503)
            assert not_done, f"{seen.job} sent a POST again after {seen.result}"


def _each_slot_of_the_parent_gives_one_record(history, name, parent):
    stage = history.stage
    ended = [run for run in stage.runs_of_slots(parent) if run["state"] not in ("waiting", "running")]
    records = [run for run in stage.runs(name) if run["trigger"] in ("after", "retry", "rerun")]
    successes = Counter(run["scheduled_at"] for run in ended if run["state"] == "succeeded")
    given = Counter(run["scheduled_at"] for run in records if run["trigger"] == "after" and run["attempt"])
    assert given <= successes, f"{name} has more runs than {parent} has successes"
    # A run that is still waiting when its parent tries the slot again stands for both tries.
    for run in ended:
        spans = [each for each in records if each["scheduled_at"] <= run["last_slot"] <= each["last_slot"]]
        assert spans, f"{name} lost a slot of {parent}"
    followed = Counter(run["scheduled_at"] for run in records if run["trigger"] == "after")
    for slot in (slot for slot in successes if followed[slot] != 1):
        # An earlier try of the slot may be in a record of many.
        tries = [run for run in ended if run["scheduled_at"] <= slot <= run["last_slot"]]
        assert len(tries) > 1, f"{name} has not one record for each success of {parent}"
    for run in (run for run in records if run["state"] == "missed"):
        # A slot that gives way to a later one after its grace is owed, and only a missed slot is told.
        gave_way = any(later["scheduled_at"] > run["scheduled_at"] for later in records)
        was_overdue = run["finished_at"] - run["scheduled_at"] > history.children[name]["grace_seconds"]
        assert gave_way and was_overdue, f"{name} missed a slot"
    assert not any(run["trigger"] == "schedule" for run in stage.runs(name)), f"{name} ran by the clock"
    assert any(seen.job == name for seen in stage.starts[history.calm_from :]), f"{name} is stuck"


def _windows_are_kept(history):
    stage = history.stage
    for name, job in stage.config.jobs.items():
        if job.windows is None:
            continue
        for seen in stage.starts:
            if seen.job == name and seen.trigger != "manual" and name not in history.hurried:
                assert not job.windows.at(seen.run.started_at), f"{name} started in a window"
        for run in stage.runs(name):
            ends = [job.windows.at(run[end]) for end in ("scheduled_at", "last_slot")]
            if run["trigger"] == "schedule" and run["reason"] == "in the window often":
                assert all(ends), f"{name} lost a slot to a window that was closed"
            elif run["trigger"] == "schedule" and run["attempt"]:
                assert not any(ends), f"{name} ran a slot that lay in a window"


def _one_offs_are_in_the_record_once(history):
    counted = sum(run["slots"] for run in history.stage.runs(ONCE) if run["trigger"] == "schedule")
    assert counted == len(set(history.one_offs)) or history.set_backs, "a one-off was lost or doubled"


def _reruns_end(history):
    stage = history.stage
    assert not stage.query("SELECT job FROM parent_news"), "a child never got its parent's news"
    assert not stage.query("SELECT job FROM rerun_slots"), "a series of reruns is stuck"
    failed_chains = {row[0] for row in stage.query("SELECT chain FROM runs WHERE rerun AND state = 'failed'")}
    messages = stage.query("SELECT run_id FROM alerts WHERE event = 'rerun_failed'")
    assert len(messages) <= len(failed_chains), "a failed rerun was noisy"


def _each_call_and_ping_counts_once(history):
    stage, cron, elsewhere = history.stage, history.cron, history.elsewhere
    calls = stage.runs(WRAPPED)
    assert len(cron.exit_codes) <= sum(run["slots"] for run in calls) <= cron.calls, "a call of wrap was miscounted"
    assert cron.exit_codes.count(0) >= 1 and calls[-1]["state"] == "succeeded", "wrap is stuck"
    sql = "SELECT count(*) FROM attempts JOIN runs ON seq = run WHERE job = ? AND outcome IN ('success', 'exit_code')"
    assert 0 < elsewhere.ends_answered <= stage.query(sql, WATCHED)[0][0] <= elsewhere.ends_sent, (
        "a ping was miscounted"
    )


def _held_commands_keep_their_results(history):
    """On one node. With several, another takes a run over if its own daemon is away for longer than the lease."""
    stage = history.stage
    sql = "SELECT id, number, outcome FROM attempts JOIN runs ON seq = run"
    recorded = {(run_id, number): outcome for run_id, number, outcome in stage.query(sql)}
    for seen in stage.starts:
        if seen.held and not stage.shared and seen.result.outcome != "interrupted":
            assert recorded[seen.run_id, seen.attempt] != "interrupted", f"a held command was interrupted: {seen}"


def _receipts_stand(history):
    for run, number in history.receipts:
        sql = "SELECT outcome FROM attempts WHERE run = ? AND number = ?"
        assert history.stage.query(sql, run, number)[0][0] == "success", "a success on disk was taken for interrupted"


def _every_slot_is_in_the_record(history, name, job):
    stage, schedule = history.stage, parse_schedule(job["schedule"], parse_zone("UTC"))
    period = schedule.next_after(schedule.next_after(0)) - schedule.next_after(0)
    records = sorted(
        (run["era"], run["scheduled_at"], run["last_slot"], run["slots"])
        for run in stage.runs(name)
        if run["trigger"] == "schedule"
    )
    for era, group in groupby(records, key=lambda record: record[0]):
        spans = list(group)
        assert era or spans[0][1] <= schedule.next_after(history.began + 1), f"{name} lost its first slots"
        for _, first, last, count in spans:
            assert count == round((last - first) / period) + 1, f"{name} miscounts the slots from {first}"
        for earlier, later in pairwise(spans):
            assert later[1] == earlier[2] + period, f"{name} has a gap or a double between {earlier} and {later}"
    assert records[-1][2] + period > history.ended - 1, f"{name} has stopped"
    assert any(seen.job == name for seen in stage.starts[history.calm_from :]), f"{name} is stuck"


def _attempts_follow_the_policy(history, name, job):
    stage = history.stage
    seen = {(each.run_id, each.attempt) for each in stage.starts if each.job == name}
    recorded = set()
    for run in stage.runs(name):
        attempts = stage.query("SELECT * FROM attempts WHERE run = ? ORDER BY number", run["seq"])
        recorded |= {(run["id"], attempt["number"]) for attempt in attempts}
        assert run["state"] != "running", f"{name} is stuck in an attempt"
        assert [attempt["number"] for attempt in attempts] == list(range(1, run["attempt"] + 1))
        may_repeat = job["idempotent"] is not False and run["trigger"] != "manual"
        assert len(attempts) <= (1 + job["max_retries"] if may_repeat else 1)
        assert [attempt["outcome"] for attempt in attempts].count("success") == (run["state"] == "succeeded")
        for attempt in attempts:
            own = f"{run['id']}/{attempt['number']}".encode()
            assert attempt["output"] in (own, b""), f"{name} has one attempt's result in another's place"
        if name not in history.hurried and not history.backward_jumps:
            for earlier, later in pairwise(attempts):
                assert later["started_at"] >= earlier["finished_at"] + job["retry_delay_seconds"], (
                    f"{name} retried early"
                )
    assert seen <= recorded, f"{name} made an attempt that is not in the record"


def _incidents_are_announced_and_recovered(history, name, job):
    stage = history.stage
    story = stage.query("SELECT * FROM alerts WHERE job = ? ORDER BY seq", name)
    story = [SimpleNamespace(**alert) for alert in story if alert["event"] != "rerun_failed"]
    incident, told_of_failure = None, False
    for alert in story:
        is_first_failure = alert.event == "failed" and not told_of_failure
        opens = alert.id == alert.incident
        assert (incident is None) if opens else (alert.incident == incident), f"{name}: {alert.event} out of turn"
        assert opens or is_first_failure or alert.event not in ("failed", "overdue"), f"{name} was told twice"
        assert alert.event != "reminder" or job["remind_after_seconds"]
        incident = None if alert.event == "recovered" else alert.incident
        told_of_failure = incident is not None and (told_of_failure or is_first_failure)
    assert incident is None, f"{name} never recovered"
    if job.get("overlap") == "allow" or name == WATCHED:
        return  # its runs do not end in the order of the record
    counted = [
        run
        for run in stage.runs(name)
        if run["state"] in ("succeeded", "failed") and run["trigger"] != "manual" and not run["rerun"]
    ]
    if len(history.nodes) > 1 and not history.backward_jumps:  # a step that waits for its node is passed by later ones
        counted.sort(key=lambda run: run["finished_at"])
    results = [run["state"] for run in counted]
    outages = sum(
        state == "failed" and len(list(streak)) >= job["notify_after_failures"] for state, streak in groupby(results)
    )
    events = Counter(alert.event for alert in story if alert.id == alert.incident)
    assert events["failed"] <= outages, f"{name} was noisy"
    assert events["failed"] + events["overdue"] >= (min(outages, 1) if job["flap_seconds"] else outages), (
        f"{name} was silent"
    )

"""An operator who tries to start a step of a chain out of turn, and presses twice."""

from contextlib import suppress

from quzenixd.errors import Refused, Unavailable
from quzenixd.text.formats import iso


def retry_twice(stage, child, earlier):
    """`earlier` has the jobs above the child."""
    for _ in range(2):
        holding, known = _latest_without_success(stage, earlier), len(stage.runs(child))
        with suppress(Refused, Unavailable):
            stage.ask("retry", child)
        records = [run for run in stage.runs(child)[:known] if run["trigger"] != "manual"]
        for run in stage.runs(child)[known:]:
            if run["trigger"] != "retry":
                continue
            of_slot = {each["state"] for each in records if each["scheduled_at"] == run["scheduled_at"]}
            if of_slot & {"waiting", "running"}:
                stage.violations.append(f"retry doubled a slot of {child}")
            held_throughout = holding & _latest_without_success(stage, earlier)
            was_left_out = "cancelled" in of_slot or ("skipped" in of_slot and _are_at_work(stage, held_throughout))
            if was_left_out and not _without_success(stage, earlier, run["scheduled_at"]):
                continue  # its own slot is whole above it, and a later one may be at work
            if held_throughout and "failed" not in of_slot:
                stage.violations.append(f"{child} was retried behind {held_throughout}")


def rerun_latest_slot(stage, child, earlier):
    slot = max((run["last_slot"] for run in stage.runs_of_slots(child)), default=None)
    if slot is None:
        return
    holding = _without_success(stage, earlier, slot)
    with suppress(Refused, Unavailable):
        stage.ask("rerun", child, at=iso(slot))
        if held_throughout := holding & _without_success(stage, earlier, slot):
            stage.violations.append(f"{child} was rerun behind {held_throughout}")


def _are_at_work(stage, runs):
    states = {each["state"] for job, run_id in runs for each in stage.runs(job) if each["id"] == run_id}
    return states <= {"waiting", "running"}


def _latest_without_success(stage, jobs):
    found = set()
    for job in jobs:
        # After the clock was set far back, the latest slot is not the highest.
        by_slot = sorted(stage.runs_of_slots(job), key=lambda run: (run["era"], run["last_slot"]))
        if by_slot and by_slot[-1]["state"] != "succeeded":
            found.add((job, by_slot[-1]["id"]))
    return found


def _without_success(stage, jobs, slot):
    found = set()
    for job in jobs:
        tries = [run for run in stage.runs_of_slots(job) if run["scheduled_at"] <= slot <= run["last_slot"]]
        if tries and tries[-1]["state"] != "succeeded":
            found.add((job, tries[-1]["id"]))
    return found

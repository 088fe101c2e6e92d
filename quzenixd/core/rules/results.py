"""What is heard of the attempts and steps that were started, and of the processes that had them."""

from copy import copy

from msgspec.structs import replace

from quzenixd.core.model.domain_events import LateResult
from quzenixd.core.model.events import Adopted, AttemptEnded, KillFailed, OwnerGone, ProcessStarted
from quzenixd.core.model.reasons import Interrupted
from quzenixd.core.model.runs import Attempt
from quzenixd.core.rules import conditions, incidents, runs
from quzenixd.core.rules.draft import Draft


def on_attempt_ended(draft: Draft, event: AttemptEnded) -> None:
    run, attempt = draft.run_of(event.token), copy(event.attempt)
    if run is None:
        if event.token.state == "running":  # an answer that comes too late is no news
            draft.report(LateResult(event.token.run_id, event.token.attempt, attempt.outcome))
    elif run.is_asking:
        conditions.on_answer(draft, run, attempt)
    else:
        if run.is_cleaning_up and attempt.cleanup:  # the holder had the whole attempt, which the record took as cut off
            run.step = run.due_at = None
        if run.step is None:
            runs.check_duration(event.job, attempt)
            runs.check_sources(draft, run, attempt)
        runs.finish_attempt(draft, run, attempt)


def on_process_started(draft: Draft, event: ProcessStarted) -> None:
    if run := draft.run_of(event.token):
        run.process = event.process


def on_kill_failed(draft: Draft, event: KillFailed) -> None:
    if run := draft.run_of(event.token):
        incidents.kill_failed(draft, run, event.pids)


def on_adopted(draft: Draft, event: Adopted) -> None:
    if run := draft.run_of(event.token):
        run.owner = draft.moment.process.owner


def on_owner_gone(draft: Draft, event: OwnerGone) -> None:
    run = draft.run_of(event.token)
    if run is None:
        return
    if run.state == "running":
        attempt = replace(event.remains or Attempt("interrupted"), detail=Interrupted("death"))
        runs.finish_attempt(draft, run, runs.cut_off(draft, run, attempt))
        if run.state == "running":
            run.due_at = draft.now  # its clean-up is owed, and its node has had its time to come back
    elif run.behaviour.tied_to_process:
        runs.end_without_process(draft, run)
    else:
        if run.is_asking:
            conditions.drop_question(run)
        run.owner = None

"""Reasons in words. A cause is also an alert's title, so of an output it holds at most one short JSON value."""

from collections.abc import Iterable
from datetime import tzinfo
from http import HTTPStatus
from signal import Signals
from typing import assert_never

from quzenixd.core.model import reasons
from quzenixd.text.formats import command, duration, iso, local, size
from quzenixd.text.safety import one_line

_PHRASES = {status.value: f" {status.phrase}" for status in HTTPStatus}
_SIGNALS = {signal.value: signal.name for signal in Signals}
_SUBJECT_CHARACTERS = 150
_VALUE_CHARACTERS = 60
_FILE_PROBLEMS = {
    "missing": "does not exist",
    "not_a_file": "is neither a file nor a folder",
    "unreadable": "cannot be looked at",
    "not_written": "was not written by this attempt",
    "empty": "is empty",
    "too_small": "has {0}, less than min_size ({1})",
    "shrunk": "has shrunk from {1} to {0}",
}
_NEEDED = {
    "at_work": "is still at work",
    "no_slot": "has not run yet",
    "failed": "failed",
    "cancelled": "was cancelled",
    "skipped": "was skipped",
    "missed": "missed its slot",
    "replaced": "has since had an attempt that may have replaced its expect_file",
    "restored": "wrote its expect_file before the database was restored, and may have replaced it since",
    "elsewhere": "wrote its expect_file on a node that is no longer among its nodes",
}
_INTERRUPTIONS = {
    "stop": "interrupted: quzenixd was stopped",
    "wrap_stop": "interrupted: wrap was stopped",
    "death": "interrupted: quzenixd died or froze",
    "holder": "interrupted: the process that held the command died",
    "lease": "interrupted: the node could not renew its lease",
    "takeover": "interrupted: another process took the run over",
    "new_start": "it started again without having reported an end",
    "restore": "interrupted: the database was restored from a copy",
}
_REDIRECT_PROBLEMS = {
    "drops_body": "would turn the request into a GET: put the final address in url",
    "no_address": "without an address that can be followed",
    "too_many": "after too many redirects",
    "sign_in": "to a sign-in page",
    "maintenance": "to a maintenance page",
    "error_page": "to an error page",
    "parking": "to the page of a parked or suspended site",
    "front_page": "to the site's front page. If the work ends there, set expect_body",
}
_NETWORK_PROBLEMS = {
    "certificate": "bad certificate: {}",
    "own_files": "cannot load the job's certificate files: {}",
    "tls": "TLS failed: {}",
    "dns": "the host's name did not resolve ({})",
    "silent": "no answer in time",
    "proxy": "the proxy answered {}",
    "broken": "the response was cut off or could not be decoded",
    "encoding": "the response is compressed with {}, so it cannot be checked: take that out of Accept-Encoding",
    "not_http": "the answer is not HTTP",
    "system": "{}",
    "request": "the request cannot be formed: check the url and the headers",
    "closed": "the connection failed or was closed without an answer",
}
_DOWNTIMES = {
    "stopped": "the daemon was stopped",
    "died": "the daemon had died, or its machine was down",
    "database": "the database was not available",
    "asleep": "the machine was asleep, or the daemon was frozen",
    "clock": "the clock jumped forward",
    None: "no daemon was scheduling the job at that time",
}
_DOINGS = {"running": "running", "retrying": "waiting to retry", "waiting": "waiting to start"}
_HELD_BACK = {"failed": "failed", "cancelled": "was cancelled", "skipped": "was skipped", "missed": "missed its slot"}
_RETRY_WORDS = {
    "output": "a wrong output",
    "too_fast": "an end that came too soon",
    "file": "a wrong file",
    "memory": "too much memory",
    "condition": "a broken condition",
    "any": "any failure",
    "transient": "transient failures",
    "timeout": "a timeout",
    "interrupted": "an interruption",
    "signal": "a signal",
    "spawn": "a failure to start",
    "exit_code": "any exit code",
    "http_status": "any HTTP status",
    "body": "a wrong body",
    "redirect": "a bad redirect",
    "connection": "a connection error",
    "dns": "a DNS error",
    "tls": "a TLS error",
}
_EARLIER_STEP = {
    "failing": "is failing",
    "no_try": "has not run for that slot",
    "at_work": "is still at work on that slot",
    "failed": "failed in that slot",
    "cancelled": "was cancelled in that slot",
    "elsewhere": "last ran on another node, and may have left its files there",
    "lacks_a_need": "was skipped for lack of a job or file that it needs",
}
_INAPPLICABLE = {
    "unlisted": "{job} is not in the config, so there is nothing to run",
    "watched": "{job} runs elsewhere, so it cannot be started from here",
    "stopping": "the daemon is stopping",
    "not_scheduled": "{job} is not scheduled, so no run of it counts: `quzenixd run {job}` runs it by hand",
    "paused": "{job} is paused: resume it first, or use `quzenixd run {job}`",
    "nothing_to_retry": "{job} has nothing to retry. To do its work now, use `quzenixd start {job}`",
    "nothing_to_retry_in_chain": "{job} has nothing to retry. To do the work now, `start` the first job of its chain",
    "nothing_to_accept": (
        "{job} has nothing to accept: that takes a slot's expect_file that is only small, and is still in place. "
        "To write the file anew, use `quzenixd start {job}`"
    ),
    "follows": "{job} runs after another job: start the first job of its chain, or add --force to begin at this one",
    "other_values": "{job} was started with this key and other values: send a new Idempotency-Key",
    "name_taken": "{job} is a configured job: give the wrapped command another name",
    "no_run": "{job} has no run to cancel",
    "run_ended": "that run of {job} is not under way, so nothing was cancelled",
    "no_incident": "{job} has no open incident",
    "other_incident": "that incident of {job} is closed, and a newer one is open: look at it first",
    "other_failure": "that failure of {job} is fixed, or there is a newer one: look again first",
    "other_pause": "{job} now has a longer pause, so it stays paused: look at that pause first",
}


def cause(cause: reasons.Cause) -> str:
    match cause:
        case reasons.ExitCode(number):
            return f"exit code {number}"
        case reasons.StepFailed():
            return _failed_step(cause)
        case reasons.HttpStatus(number):
            return f"HTTP {number}{_PHRASES.get(number, '')}"
        case reasons.KilledBy(signal):
            return f"killed by {_SIGNALS.get(signal, f'signal {signal}')}"
        case reasons.TimedOut(seconds):
            return f"timed out after {duration(seconds)}"
        case reasons.CouldNotStart(error, subject):
            about = f": {one_line(subject, _SUBJECT_CHARACTERS)}" if subject else ""
            return f"could not start: {one_line(error)}{about}"
        case reasons.Crashed(error_type):
            return f"unexpected {error_type}"
        case reasons.Interrupted(by):
            return _INTERRUPTIONS[by]
        case reasons.Cancelled():
            return "cancelled"
        case reasons.FailPing():
            return "a ping to /fail"
        case reasons.BodyMissing(status):
            return f"HTTP {status} without the text of expect_body"
        case reasons.OutputMissing(text):
            return f'the output does not have "{one_line(text, _SUBJECT_CHARACTERS)}"'
        case reasons.OutputRejected(text):
            return f'the output has "{one_line(text, _SUBJECT_CHARACTERS)}"'
        case reasons.TooFast(seconds):
            return f"it ended sooner than min_duration_seconds ({duration(seconds)})"
        case reasons.BadRedirect(status, problem):
            return f"HTTP {status} {_REDIRECT_PROBLEMS[problem]}"
        case reasons.NetworkError(problem, detail):
            return _NETWORK_PROBLEMS[problem].format(one_line(detail))
        case reasons.JsonMismatch():
            return _json_mismatch(cause)
        case reasons.BadFile():
            return _bad_file(cause)
        case reasons.FileRewritten(job):
            return f"{job} wrote its expect_file again meanwhile (one lock for both jobs avoids that)"
        case reasons.OutputEmptied():
            return "the next call emptied the file after > meanwhile (move the > into the command, or use >>)"
        case reasons.OutOfMemory(limit):
            return f"it used more than max_memory ({size(limit)})"
        case reasons.ConditionBroken(how):
            return _of_part("its condition is broken", how)
        case reasons.NodeGone(node):
            return f"the node {node} is gone"
        case reasons.CleanupFailed(reasons.NodeGone(node)):
            return f"the node {node} is gone, so the work may not be done, and nothing was cleaned up"
        case reasons.CleanupFailed(how):
            return _of_part("the clean-up failed", how)
        case reasons.MaybeDone(how):
            return _maybe_done(how)
        case reasons.Worded(text):
            return one_line(text)
    assert_never(cause)


def _bad_file(bad: reasons.BadFile) -> str:
    """Says all that is wrong with the attempt's files."""
    problem = _FILE_PROBLEMS[bad.problem].format(size(bad.size), size(bad.limit))
    parts = [f"{one_line(bad.path, _SUBJECT_CHARACTERS)} {problem}"]
    if bad.others:
        others = ", ".join(one_line(path, _SUBJECT_CHARACTERS) for path in bad.others)
        parts.append(f"{others} failed expect_file too")
    if bad.warning_code is not None:
        parts.append(f"exit code {bad.warning_code} was a warning")
    return "; ".join(parts)


def _maybe_done(how: reasons.Cause) -> str:
    return f"{cause(how)}; the work may have been done"


def _of_part(part: str, how: reasons.Cause) -> str:
    return f"{part}: {cause(how)}"


def _json_mismatch(mismatch: reasons.JsonMismatch) -> str:
    if not mismatch.place:
        return "the response is not a JSON object"
    place, expected = one_line(mismatch.place, _VALUE_CHARACTERS), one_line(mismatch.expected, _VALUE_CHARACTERS)
    if mismatch.found is None:
        return f"the response has no {place}, which should be {expected}"
    return f"the response's {place} is {one_line(mismatch.found, _VALUE_CHARACTERS)}, not {expected}"


def _failed_step(step: reasons.StepFailed) -> str:
    text = f"exit code {step.number}"
    if step.program:
        text += f" from {step.program}"
    if step.line:
        text += f" on line {step.line}"
    if step.is_a_success_code:
        text += f", before the last step (to allow it there: `{{ … || [ $? = {step.number} ]; }}`)"
    return text


def reason(reason: reasons.Reason, zone: tzinfo) -> str:
    match reason:
        case reasons.Paused(by, note):
            return f"paused by {by}: {note}" if note else f"paused by {by}"
        case reasons.JobBusy(run_id, scheduled_at, doing):
            return f"run {run_id} of {local(scheduled_at, zone)} was still {_DOINGS[doing]}"
        case reasons.InWindow(window):
            return f"in the window {window}"
        case reasons.HeldBack(job, result):
            return f"held back, because {job} {_HELD_BACK[result]}"
        case reasons.NotNow(exit_code, line):
            said = f": {one_line(line, _SUBJECT_CHARACTERS)}" if line else ""
            return f"its condition said not now (only_if gave exit code {exit_code}{said})"
        case reasons.NeedUnmet(job, problem):
            cure = f" ({_cure(reason, zone)})" if reason.slot is not None else ""
            return f"it depends on {job}, which {_NEEDED[problem]}{cure}"
        case reasons.ValuesRefused(name):
            return f"the job does not take that value of {name}"
        case reasons.NotCleanedUp():
            return "its clean-up failed, so it is not retried"
        case reasons.MovedToThePast(slot):
            return f"a change of its windows or zone moved the slot to {local(slot, zone)}, which had passed"
        case reasons.DoneAhead(slot):
            return f"it had its turn at {local(slot, zone)}, before a change of its windows or zone moved it"
        case reasons.ParentChanged():
            return "the job no longer follows the one that the slot came from"
        case reasons.Disabled():
            return "the job is disabled"
        case reasons.FellBehind():
            return "it became older than catch_up_seconds while earlier slots were caught up"
        case reasons.Superseded():
            return "the job was busy, and a newer slot took this one's place in the queue"
        case reasons.NotScheduled(why):
            return _DOWNTIMES[why]
        case reasons.NoPing():
            return "no ping came"
        case reasons.Restored():
            return "the database was restored from a copy, which does not know what has run since"
        case reasons.Cancelled(by):
            return f"cancelled by {by or 'an operator'}"
        case reasons.AttemptsUsed(made, allowed):
            return f"{made} of {allowed} attempts used"
        case reasons.NotRetried(failure, retry_on, http):
            if not retry_on:
                return f"{retried([failure], http)}, and this job retries nothing (see retry_on)"
            return (
                f"{retried([failure], http)}, and this job retries only after {retried(retry_on, http)} (see retry_on)"
            )
        case reasons.NotIdempotent():
            return "the job has idempotent: false, so it is never repeated"
        case reasons.NotSentAgain():
            return "the work may have been done, so the request is not sent again without idempotent: true"
        case reasons.OutOfTime(seconds):
            return f"the next attempt would start after max_elapsed_seconds ({duration(seconds)})"
        case reasons.SingleAttempt(how, reported):
            if reported:
                return f"the job reported a failure ({cause(how)})"
            return f"{cause(how)}, and a run by hand makes one attempt"
        case reasons.ProcessGone():
            return "the process that had started it was stopped or died"
        case reasons.Removed():
            return "the job was removed or disabled"
        case reasons.KindChanged(watched):
            return "the job became a watched one" if watched else "the job is no longer a watched one"
        case reasons.Worded(text):
            return text
    assert_never(reason)


def refusal(refusal: reasons.Refusal, job: str, zone: tzinfo) -> str:
    match refusal:
        case reasons.JobBusy(run_id, scheduled_at, doing):
            return f"{job} is busy: run {run_id} of {local(scheduled_at, zone)} is still {_DOINGS[doing]}"
        case reasons.LockBusy(lock):
            return f"{job} is busy: another run holds its lock {lock}"
        case reasons.AlreadyRerunning(by):
            return f"{job} is busy with the rerun that {by} asked for: wait for it, or end it with `quzenixd cancel`"
        case reasons.EarlierStep(earlier, problem):
            advice = "wait for it" if problem == "at_work" else f"see `{command('why', earlier)}`"
            return f"{job} comes after {earlier}, which {_EARLIER_STEP[problem]}: {advice}, or add --force"
        case reasons.NeedUnmet(needed, problem):
            return f"{job} depends on {needed}, which {_NEEDED[problem]}: {_cure(refusal, zone)}, or add --force"
        case reasons.Inapplicable(problem):
            return _INAPPLICABLE[problem].format(job=job)
    assert_never(refusal)


def _cure(unmet: reasons.NeedUnmet, zone: tzinfo) -> str:
    if unmet.problem == "at_work":
        return "wait for it"
    if unmet.slot is not None:
        cure = command("rerun", unmet.job, f" --at {iso(unmet.slot, zone)}")
    else:
        cure = command("start" if unmet.problem in ("no_slot", "skipped") else "retry", unmet.job)
    return f"use `{cure}` first"


def in_the_way(earlier: reasons.EarlierStep) -> str:
    return f"{earlier.job} {_EARLIER_STEP[earlier.problem]}"


def retried(items: Iterable[int | str], http: bool) -> str:
    """Words what `retry_on` lists."""
    words = []
    for item in items:
        if isinstance(item, str) and item in _RETRY_WORDS:
            words.append(_RETRY_WORDS[item])
        elif http or isinstance(item, str):
            words.append(f"status {item}")
        else:
            words.append(f"exit code {item}")
    return ", ".join(words)

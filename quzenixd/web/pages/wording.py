"""The service's sentences name commands and flags. On the page they name its buttons."""

import re
from collections.abc import Collection
from functools import lru_cache

from markupsafe import Markup, escape

from quzenixd.core.model.reasons import HeldBack
from quzenixd.core.model.runs import Attempt, Run
from quzenixd.text.formats import duration, plural, size

BUTTONS = {
    "run": "Run now",
    "start": "Start",
    "retry": "Retry",
    "rerun": "Run again",
    "cancel": "Cancel",
    "ack": "Acknowledge",
    "pause": "Pause",
    "resume": "Resume",
}
_PHRASES = [
    (r"(: (wait for it|see `[^`]*`|use `[^`]*` first))?, or add --force( for this step on)?", ""),
    (r": add --all to run this step anyway| --all runs those too\.", ""),
    (r"`quzenixd retry [^`]*--accept[^`]*`", "Accept the new size"),
    (r"`quzenixd cancel --force`", "Cancel, pressed twice"),
    (r"\. `quzenixd start JOB` does a job's work now", ""),
    (r"--json has all", "`quzenixd plan --fail` with JSON has all"),
    (r"`start` the first job", "start the first job"),
    (r"run and start take --set NAME=VALUE", "Start and Run now ask for them"),
]
_VERB = re.compile(rf"`(?:quzenixd )?({'|'.join(BUTTONS)})(?: (?:-- )?[^ `]+)?`")
_CODE = re.compile(r"`([^`\n]+)`")
_UNBROKEN = re.compile(r"\b(\d{4}-\d\d-\d\d|\d[\d.,]* (ms|s|min|h|d|[KMG]B))\b")
_FLAGS = {"--force": "all the same", "--accept": "to accept the new size", "--all": "with all jobs", "--set": "with"}
_TRIGGERS = {
    "manual": "trial",
    "start": "started by hand",
    "cleanup": "clean-up",
    "retry": "retry",
    "rerun": "rerun",
    "found": "found after a restore",
}


def as_text(sentence: str) -> str:
    return _CODE.sub(r"\1", _with_buttons(sentence))


def as_html(sentence: str, quotes: Collection[str] = ()) -> Markup:
    """What only a terminal can do stays a command, and is set as one. Quotes stay as they were written."""
    for quote in sorted(quotes, key=len, reverse=True):
        if quote in sentence and as_text(quote) != quote:
            return escape(quote).join(as_html(part, quotes) for part in sentence.split(quote))
    return _marked_up(sentence)


@lru_cache(maxsize=256)  # a page's rows repeat their sentences, and an open page is fetched every few seconds
def _marked_up(sentence: str) -> Markup:
    parts = _CODE.split(_with_buttons(sentence))
    return Markup().join(
        Markup("<code>{}</code>").format(part) if place % 2 else _with_whole_figures(part)
        for place, part in enumerate(parts)
    )


def note_of(verb: str, note: str) -> str:
    """Words the note of a recorded action. That of `ack` or `pause` is the operator's own text."""
    if verb in ("ack", "pause"):
        return note
    return " ".join(_FLAGS.get(word, word) for word in note.split(" "))


def result_of(run: Run) -> str:
    if run.live and run.cancelled_by:
        return "cancelling"
    return "held_back" if isinstance(run.reason, HeldBack) else run.state


def facts_of(run: Run, last: Attempt | None) -> str:
    """Sums up a run and its last attempt, for its line in a list."""
    facts = [
        _TRIGGERS.get(run.trigger),
        run.chosen and "other values",
        last and last.warning and "warning",
        last and last.cleanup and last.cleanup.failure and "clean-up failed",
        run.slots > 1 and plural(run.slots, "slot"),
        run.attempt > 1 and plural(run.attempt, "attempt"),
        last and last.duration and duration(last.duration),
        last and last.cpu_seconds and f"CPU {duration(last.cpu_seconds)}",
        last and last.peak_memory_bytes and size(last.peak_memory_bytes),
        last and last.file_bytes is not None and f"file {size(last.file_bytes)}",
    ]
    return " · ".join([str(fact) for fact in facts if fact])


def _with_whole_figures(text: str) -> Markup:
    """A browser would break the line at a date's hyphen, or between a number and its unit."""
    return Markup(_UNBROKEN.sub(r'<span class="figure">\g<0></span>', str(escape(text))))


def _with_buttons(sentence: str) -> str:
    for pattern, words in _PHRASES:
        sentence = re.sub(pattern, words, sentence)
    return _VERB.sub(lambda found: BUTTONS[found[1]], sentence)

"""The service's sentences name commands and flags. On the page they name its buttons."""

import re
from collections.abc import Collection

from markupsafe import Markup, escape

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
    (r"(: (wait for it|see `[^`]*`))?, or add --force( for this step on)?", ""),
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


def as_text(sentence: str) -> str:
    return _CODE.sub(r"\1", _with_buttons(sentence))


def as_html(sentence: str, quotes: Collection[str] = ()) -> Markup:
    """What only a terminal can do stays a command, and is set as one. Quotes stay as they were written."""
    for quote in sorted(quotes, key=len, reverse=True):
        if quote in sentence and as_text(quote) != quote:
            return escape(quote).join(as_html(part, quotes) for part in sentence.split(quote))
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


def _with_whole_figures(text: str) -> Markup:
    """A browser would break the line at a date's hyphen, or between a number and its unit."""
    return Markup(_UNBROKEN.sub(r'<span class="figure">\g<0></span>', str(escape(text))))


def _with_buttons(sentence: str) -> str:
    for pattern, words in _PHRASES:
        sentence = re.sub(pattern, words, sentence)
    return _VERB.sub(lambda found: BUTTONS[found[1]], sentence)

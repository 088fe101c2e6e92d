"""Makes foreign text safe to show, and short enough."""

import re

_ESCAPES = re.compile(r"\x1b\[[0-?]{0,32}[ -/]{0,2}[@-~]|\x1b\][^\x07\x1b\n]{0,512}(?:\x07|\x1b\\)")
_MENTION = re.compile(r"<(?=[!@#])|@(?=(?:everyone|here|channel|all)\b)|\|(?=[^|<>\n]{0,1000}>)", re.IGNORECASE)
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Returns text that cannot steer a terminal. Newlines and tabs stay."""
    return _CONTROLS.sub("\ufffd", _ESCAPES.sub("", text).replace("\r\n", "\n").replace("\r", "\n"))


def without_mentions(text: str) -> str:
    """Makes text safe for a chat.

    An invisible space breaks up whatever would call people, or make a link with a false label.
    """
    return _MENTION.sub("\\g<0>\u200b", text)


def one_line(text: str, most: int = 300) -> str:
    line = " ".join(printable(text[: most * 4]).split())
    return line if len(line) <= most else line[: most - 1] + "…"


def clip(text: str, most_bytes: int, *, keep_end: bool = False) -> str:
    """Cuts the text at a character, so that its UTF-8 form fits."""
    data = text.encode()
    if len(data) <= most_bytes:
        return text
    room = most_bytes - len("…".encode())
    if room < 0:
        return ""
    if keep_end:
        return "…" + data[len(data) - room :].decode(errors="ignore")
    return data[:room].decode(errors="ignore") + "…"

"""Each kind of single value: how its text is read, and its JSON Schema. An error says how to mend it."""

import math
import re
import signal
from collections.abc import Callable, Mapping
from email.utils import getaddresses
from functools import lru_cache
from typing import Any, NamedTuple, get_args
from urllib.parse import urlsplit

from quzenixd.config import calendar_values
from quzenixd.core.calendar.parsing import parse_duration, parse_name, suggestion
from quzenixd.core.calendar.schedule import parse_zone
from quzenixd.core.model.runs import Outcome
from quzenixd.core.placeholders import MARK
from quzenixd.core.policy import params
from quzenixd.core.secrets import MASK, Secret, shown
from quzenixd.text.safety import one_line

SHORTEST_KEY = 16
_UP_TO_PATH = re.compile(r"\w+://[^/?#]*")
_FLAGS = dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(("false", "no", "off"), False)
_RETRY_WORDS = ("any", "transient", *(name for name in get_args(Outcome) if name not in ("success", "cancelled")))
_SUSPENDING_SIGNALS = (signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
_LEAST_MEMORY = 1_000_000
_URL_PARTS = r"^(\w+://)?(?:([^/?#]*)@)?([^/?#]*)([^?#]*)(.*)"
_TEXT = {"type": ["string", "number", "boolean"]}
_WHOLE = {"type": ["integer", "string"]}
_NUMBER = {"type": ["number", "string"]}


class ValueKind(NamedTuple):
    read: Callable[[str], Any]
    schema: Mapping[str, object] = _TEXT
    public: bool = False  # never a secret: it is not masked, and an error may repeat what was typed


def choose(text: str, words: tuple[str, ...]) -> str:
    for word in words:
        if word.casefold() == text.strip().casefold():
            return word
    raise ValueError(f"write one of {', '.join(words)}{suggestion(shown(text), words)}")


def _flag(text: str) -> bool:
    if text.strip().lower() not in _FLAGS:
        raise ValueError("write true or false")
    return _FLAGS[text.strip().lower()]


def _whole(low: int, high: int) -> ValueKind:
    def read(text: str) -> int:
        digits = re.fullmatch(r"\+?([0-9]{1,15})(\.0*)?", text.strip().replace("_", ""))
        if not digits or not low <= int(digits[1]) <= high:
            raise ValueError(f"write a whole number from {low} to {high:,}")
        return int(digits[1])

    return ValueKind(read, _WHOLE | {"minimum": low, "maximum": high}, True)


def _seconds(text: str) -> float:
    seconds = parse_duration(text)
    return int(seconds) if seconds == int(seconds) else seconds


def _period(text: str) -> float:
    if (seconds := _seconds(text)) <= 0:
        raise ValueError("write a time of more than 0")
    return seconds


def _fraction(text: str) -> float:
    number = float(text) if re.fullmatch(r"\s*[0-9]*\.?[0-9]+\s*", text) else math.nan
    if not 0 <= number <= 1:
        raise ValueError("write a number from 0 to 1, such as 0.2")
    return number


def _share(text: str) -> float:
    number, percent, rest = text.strip().partition("%")
    share = float(number) if re.fullmatch(r"[0-9]*\.?[0-9]+ ?", number) and not rest else math.nan
    share = share / 100 if percent else share
    if not 0 <= share <= 1:
        raise ValueError("write a share from 0% to 100%, with the percent sign")
    return share


def _nice(text: str) -> int:
    if not re.fullmatch(r"[-+]?[0-9]{1,2}", text.strip()) or not -20 <= int(text) <= 19:
        raise ValueError("write a whole number from -20 to 19. A higher one gives way to other work")
    return int(text)


def _signal(text: str) -> int:
    numbers = {name.removeprefix("SIG"): int(number) for name, number in signal.Signals.__members__.items()}
    name = text.strip().upper().removeprefix("SIG")
    number = numbers.get(name) or next((each for each in numbers.values() if str(each) == name), None)
    if number is None:
        raise ValueError(f"write a signal such as INT, HUP, QUIT or USR1{suggestion(name, numbers)}")
    if number in _SUSPENDING_SIGNALS:
        raise ValueError("this signal suspends a program and does not end it: write one such as INT or TERM")
    return number


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"write a regular expression ({error})") from None
    return str(_filled(text))


def _param_value(text: str) -> str:
    if isinstance(text, Secret):
        raise ValueError("a parameter's value is stored and shown, so a reference cannot go here: put it under env")
    if problem := params.unfit_text(text):
        raise ValueError(problem)
    return text


def _size(text: str) -> int:
    typed = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]{1,9})?)\s*(?:([kmgt])(i?))?(?:b|bytes?)?", text.strip().lower())
    if not typed:
        raise ValueError("write a number of bytes, or a size such as 500KB, 100MB or 2GiB")
    number, prefix, binary = typed.groups()
    power = "kmgt".index(prefix) + 1 if prefix else 0
    return min(round(float(number) * (1024 if binary else 1000) ** power), 1 << 60)


def _memory(text: str) -> int:
    if (size := _size(text)) < _LEAST_MEMORY:
        raise ValueError("no program runs in less than 1MB: write a size with its unit, such as 512MB or 2GB")
    return size


def _variable(text: str) -> str:
    if not re.fullmatch(r"[\w*]+", text.strip(), re.ASCII):
        raise ValueError("write a variable's name with no $ and no value, or a pattern such as AWS_*")
    return text.strip()


def _url_parts(url: str) -> tuple[str, ...]:
    """Returns the URL's scheme, user, host, path and query."""
    return tuple(re.findall(_URL_PARTS, url.strip())[0])


def _check_secret_in(url: str) -> None:
    """A password with a / in it must not send the rest to another host."""
    if not isinstance(url, Secret):
        return
    typed_host, real_host = _url_parts(shown(url))[2], _url_parts(url)[2]
    if (MASK not in typed_host and typed_host != real_host) or url.count("#") > shown(url).count("#"):
        raise ValueError("a secret here holds /, ? or #, which would cut the address short: percent-encode it")


class UrlOrigin(NamedTuple):
    scheme: str
    host: str  # in lower case, with its port
    has_user: bool


def origin_of(url: str) -> UrlOrigin | None:
    """Returns None unless the URL begins with a sound address for HTTP."""
    start = _UP_TO_PATH.match(url)
    return _parse_origin(start[0]) if start else None


def host_of(url: str) -> str:
    """Returns the host with its port. It is empty for a URL that is out of reach or has an error."""
    origin = origin_of(url)
    return origin.host if origin else ""


@lru_cache(maxsize=256)  # many jobs share a host
def _parse_origin(text: str) -> UrlOrigin | None:
    try:
        parts = urlsplit(text)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or " " in parts.netloc:
            return None
        if not parts.netloc.isascii():
            parts.hostname.encode("idna")
    except ValueError:
        return None
    return UrlOrigin(parts.scheme, parts.netloc.rpartition("@")[2].lower(), bool(parts.username))


def _url(text: str, *, hide_path: bool = False) -> str:
    url = text.strip()
    before, mark, _ = url.partition(MARK)
    if mark and not re.match(r"\w+://[^/?#]+[/?]", before):
        raise ValueError("a run's values must not choose the host: put ${param:…} and ${slot:…} after its /")
    _check_secret_in(text)
    origin = origin_of(url)
    if origin is None or not url.replace(MARK, "").isprintable():
        raise ValueError("write an address such as https://example.org/path")
    url = origin.scheme + url[len(origin.scheme) :]
    has_query = "?" in url and url.partition("#")[0].partition("?")[2]
    if not (hide_path or isinstance(text, Secret) or has_query or origin.has_user):
        return url
    scheme, user, host, path, query = _url_parts(shown(text))
    path = f"/{MASK}" if hide_path and len(path) > 1 else path
    return Secret(url, f"{scheme}{user and MASK + '@'}{host}{path}{query and '?' + MASK}")


def _database(text: str) -> str:
    if not re.match("postgres(ql)?://", text.strip()):
        raise ValueError("write a URL such as postgresql://user@host/name, or leave the key out for SQLite")
    _check_secret_in(text)
    return Secret(text.strip())


def _key(text: str) -> str:
    if not re.fullmatch(rf"[A-Za-z0-9._~-]{{{SHORTEST_KEY},200}}", text.strip()):
        raise ValueError(f"write at least {SHORTEST_KEY} letters, digits, '.', '_' or '-': try `openssl rand -hex 16`")
    return Secret(text.strip())


def _token(text: str) -> str:
    if not re.fullmatch(r"[!-~]{1,1000}", text.strip()):
        raise ValueError("write ASCII characters with no space: try `openssl rand -hex 16`")
    return Secret(text.strip())


def _address(text: str) -> tuple[str, int]:
    match = re.fullmatch(r"(?:(\[[0-9a-fA-F:.]+\]|[\w.-]*):)?([0-9]{1,5})", text.strip())
    if not match or int(match[2]) > 65535:
        raise ValueError("write an address and a port, such as 127.0.0.1:8765")
    return (match[1] or "127.0.0.1").strip("[]"), int(match[2])


def _host(text: str) -> str:
    if not re.fullmatch(r"[\w.-]+|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*", text.strip()):
        raise ValueError("write only the server's name or address; the port has a key of its own")
    return text.strip()


def _helo(text: str) -> str:
    if not re.fullmatch(r"[\w.-]{1,255}|\[(IPv6:)?[0-9a-fA-F:.]+\]", text.strip(), re.ASCII):
        raise ValueError("write a host name such as cron.example.org, or an address in brackets and quotes")
    return text.strip()


def mailboxes(text: str) -> list[str]:
    """Parses a list such as `a@example.org, Ops <b@example.org>`. A bare user name is for the local mailer."""
    mistake = ValueError("write a mail address such as ops@example.org, with only ASCII in the address itself")
    if not text.isprintable() or len(text) >= 2000 or "(" in text[200:]:  # the parser recurses on brackets
        raise mistake
    found = []
    for name, address in getaddresses([text]):
        if not re.fullmatch(r"\w[\w.+=%'/-]*(@[\w.-]+)?", address, re.ASCII):
            raise mistake
        name = re.sub(r'["\\]', "", name)
        found.append(f'"{name}" <{address}>' if name else address)
    if not found:
        raise mistake
    return found


def _mailbox(text: str) -> str:
    first, *others = mailboxes(text)
    if others:
        raise ValueError("write a single address")
    return first


def status(text: str) -> int | str:
    text = text.strip().lower()
    if not re.fullmatch("[1-5]([0-9]{2}|xx)", text):
        raise ValueError("write a status such as 200, or a class such as 2xx")
    return int(text) if text.isdigit() else text


def retry_item(text: str) -> int | str:
    text = text.strip().lower()
    if re.fullmatch("[0-9]{1,3}", text) and 0 <= int(text) <= 599:
        return int(text)
    if re.fullmatch("[1-5]xx", text) or text in _RETRY_WORDS:
        return text
    known = ", ".join(_RETRY_WORDS)
    raise ValueError(f"write exit codes, statuses (503, 5xx) or any of {known}{suggestion(text, _RETRY_WORDS)}")


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty")
    return text


def _phrase(text: str) -> str:
    """A block's last line break is not a part of it."""
    if len(text) > 1000:
        raise ValueError("write at most 1,000 characters")
    phrase = _filled(text).removesuffix("\n")
    return Secret(phrase, shown(text)) if isinstance(text, Secret) else phrase


SINGLE: Mapping[str, ValueKind] = {
    "phrase": ValueKind(_phrase),
    "weekday": ValueKind(calendar_values.weekdays, public=True),
    "date": ValueKind(calendar_values.day, public=True),
    "edge": ValueKind(calendar_values.edge, public=True),
    "region": ValueKind(calendar_values.region, public=True),
    "text": ValueKind(lambda text: text),
    "label": ValueKind(lambda text: _filled(shown(text)).strip()),  # for people to read, so a reference in it is masked
    "schedule": ValueKind(lambda text: _filled(text).strip(), public=True),
    "node": ValueKind(lambda text: one_line(_filled(text)), public=True),
    "secret": ValueKind(lambda text: Secret(_filled(text))),
    "name": ValueKind(lambda text: parse_name(text.strip()), public=True),
    "flag": ValueKind(_flag, {"type": ["boolean", "string"]}, True),
    "count": _whole(0, 1_000_000),
    "positive": _whole(1, 1_000_000_000),
    "port": _whole(1, 65535),
    "exit_code": _whole(0, 255),
    "seconds": ValueKind(_seconds, _NUMBER, True),
    "period": ValueKind(_period, _NUMBER, True),
    "fraction": ValueKind(_fraction, _NUMBER | {"minimum": 0, "maximum": 1}, True),
    "share": ValueKind(_share, _NUMBER | {"minimum": 0, "maximum": 1}, True),
    "nice": ValueKind(_nice, _WHOLE | {"minimum": -20, "maximum": 19}, True),
    "signal": ValueKind(_signal, _WHOLE, True),
    "pattern": ValueKind(_pattern, public=True),
    "param_value": ValueKind(_param_value, public=True),
    "expected_path": ValueKind(_filled),
    "size": ValueKind(_size, _NUMBER, True),
    "memory": ValueKind(_memory, _NUMBER, True),
    "variable": ValueKind(_variable, public=True),
    "zone": ValueKind(lambda text: parse_zone(text[:100]), public=True),
    "url": ValueKind(_url),
    "secret_url": ValueKind(lambda text: _url(text, hide_path=True)),
    "link": ValueKind(lambda text: str(_url(text))),
    "database": ValueKind(_database),
    "ping_key": ValueKind(_key),
    "token": ValueKind(_token),
    "address": ValueKind(_address, public=True),
    "host": ValueKind(_host),
    "helo": ValueKind(_helo, public=True),
    "mailbox": ValueKind(_mailbox, public=True),
    "mailbox_list": ValueKind(mailboxes, public=True),
    "status": ValueKind(status, _WHOLE, True),
    "retry_item": ValueKind(retry_item, _WHOLE, True),
    "path": ValueKind(_filled),
    "file": ValueKind(_filled),
    "program": ValueKind(_filled),
    "shell": ValueKind(_filled),
    "env_file": ValueKind(_filled),
    "user": ValueKind(_filled),
}
# A list's kind → the kind of its items. A single value stands for a list of one.
LISTS: Mapping[str, str] = {
    "texts": "text",
    "phrases": "phrase",
    "schedules": "schedule",
    "weekdays": "weekday",
    "dates": "date",
    "regions": "region",
    "names": "name",
    "variables": "variable",
    "env_files": "env_file",
    "statuses": "status",
    "exit_codes": "exit_code",
    "warning_codes": "exit_code",
    "param_values": "param_value",
    "retry_on": "retry_item",
    "mailboxes": "mailbox_list",
    "bounds": "seconds",
}

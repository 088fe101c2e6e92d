"""Tells a credential by the words of its name and the form of its value."""

import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from functools import lru_cache
from urllib.parse import quote, unquote, unquote_plus, unquote_to_bytes, urlsplit

from quzenixd.core import placeholders, secret_names
from quzenixd.core.calendar.parsing import URL_CHARACTERS
from quzenixd.core.secrets import SHORTEST_MASKED, SHORTEST_MASKED_ANYWHERE

_SCHEME = re.compile(r"(?:bearer|basic|token)\s+(\S+)", re.IGNORECASE)
# Not urlsplit, which raises on a password with brackets, and quotes it. People leave a / in a password unencoded.
_USER_IN_URL = re.compile(r"://([^\s/?#:\[]*+):([^\s/?#]+|(?![0-9]++[/?#])[^\s@]{1,500}+)@")
_KEY_AS_USER = re.compile(r"://([^\s/?#:@]++):?@")
_URL = re.compile(r"https?://(?:[^\s/?#@]*+@)?(?P<host>[^\s/?#'\"]*+)/?(?P<path>[^\s?#'\"]*+)\??(?P<query>[^\s#'\"]*+)")
_KEY_IN_PATH = re.compile(r"://(hooks\.|hc-ping\.com/)|/(\w*webhook\w*/|bot[0-9]+:)")
_RANDOM = re.compile(r"(?=[^0-9]*+[0-9]|([^A-Z]*+[A-Z]){2})(?=[^A-Za-z]*+[A-Za-z])[\w:.=+@%-]{16,}")
# An id is mostly hexadecimal, and a name has no such mix of cases.
_LONG_KEY = re.compile(r"(?=(?:[^A-Z]*+[A-Z]){6})(?=(?:[^a-z]*+[a-z]){6})(?=(?:\D*+\d){2})[\w-]{32,}")
# In free text only these names count.
_NAMES = r"password|passwd|passphrase|[_;]pwd|_pass|secret|token|(?:api|access|secret|account)[-_]?key"
_VALUE = r"""(?:'([^'\n]*+)'|"([^"\n]*+)"|['"]?([^\s'"&;]++))"""
_ASSIGNMENT = re.compile(rf"(?:{_NAMES})={_VALUE}", re.IGNORECASE)
# Any name may label a value that is no plain word or number.
_LABELLED_KEY = re.compile(r"""(?<![\w.-])([\w.-]{2,60}+)(?:=|: ++)['"]?([^\s'"&;,]{8,}+)""")
_NO_PLAIN_WORD = re.compile(r"(?=.*?[A-Za-z])(?=.+?[0-9A-Z]).*")
_SIGNATURE = re.compile(r"""[?&](?:sig|[\w-]{0,20}signature)=([^\s'"&;#]{6,})""", re.IGNORECASE)
_JSON_FIELD = re.compile(rf'(?:{_NAMES})\\?"\s*+:\s*+\\?"((?:[^"\\\n]|\\[^"])*+)', re.IGNORECASE)
_HEADER = re.compile(
    r"""(?:authorization: *+(?:bearer|basic|token) ++|\w-(?:api-?key|token|secret): *+)([^\s'"\\]++)""", re.IGNORECASE
)
_OPTION = re.compile(
    r"(?<![^\s/])(?:--(?!no-|ask-|skip-|with)(?:\w++-){0,3}(?:password|passwd|passphrase|pass|token)"
    rf"|--api-?key|--client-secret|sshpass +-p) ++(?![-|<>#\\]){_VALUE}"
)
# Short options mean a password only to some programs, so these go by the rest of their command.
_COMMAND = re.compile(r"""(?:[^|;&\n'"\\]|\\.|'[^'\n]*+'|"[^"\n]*+"|['"])++""", re.DOTALL)
_MYSQL = re.compile(r"(?<![a-z])(?:mysql|mariadb)|(?<!\S)-u(?:root|admin)\b", re.IGNORECASE)
_MYSQL_PASSWORD = re.compile(rf"(?<!\S)-p(?!(?:rint[0f]?|rune|erm|ath)\b|[0-9.]++:[0-9]){_VALUE}")
_PASSWORD_OPTIONS = {
    re.compile(r"\b(?:redis|valkey)-cli\b"): re.compile(rf"(?<!\S)-a ++{_VALUE}"),
    re.compile(r"\bmongo(?:sh|dump|restore|export|import)?\s"): re.compile(rf"(?<!\S)-p *+(?!-){_VALUE}"),
    re.compile(r"\bldap[a-z]++\s"): re.compile(rf"(?<!\S)-w *+{_VALUE}"),
    re.compile(r"\blftp\s"): re.compile(r"""(?<!\S)-u *+['"]?[^\s,]++,([^\s'"]++)"""),
    re.compile(r"\b(?:sqlcmd|bcp|(?:un)?zip|ipmitool)\s"): re.compile(rf"(?<!\S)-P *+{_VALUE}"),
    re.compile(r"\b(?:7z[arz]?|(?:un)?rar)\s"): re.compile(rf"(?<!\S)-h?p(?!-){_VALUE}"),
    re.compile(r"\bopenssl\s"): re.compile(rf"(?:\bpass:|(?<!\S)-k ++){_VALUE}"),
    re.compile(r"\b(?:sqlplus|sqlldr|expdp|impdp|rman)\s"): re.compile(r"""(?<![^\s='"])\w++/([^\s'"@/]++)(?!/)"""),
    re.compile(r"\bsmbclient\s"): re.compile(r"""(?<!\S)-U *+['"]?[^\s%]++%([^\s'"]++)"""),
}
_SHORT_OPTION = re.compile(r"-[hkpuawPU]|sql|dp |rman")
_OTHER_USER_OPTION = re.compile(r"(?<![a-z])(?:docker|podman|rsync|rclone)", re.IGNORECASE)
# Not a URL, a host with its port, or a user with its own group.
_USER_AND_PASSWORD = re.compile(
    r"""(?<!\S)(?:-u *+|--(?:proxy-)?user[ =]++)['"]?([A-Za-z][\w.@-]*+):(?!//|[0-9]{1,5}\b|\1\b)([^\s'"]++)"""
)
_GO_DSN = re.compile(r"(?<![\w.-])[\w.-]++:(?!//)(\S{1,500})@(?:tcp|unix)\(")
# Each with a sign without which it is not worth a search.
_LABELS = (("=", _ASSIGNMENT), ("=", _SIGNATURE), ('"', _JSON_FIELD), (":", _HEADER), ("-", _OPTION), ("(", _GO_DSN))
_COOKIE_VALUE = re.compile(r'(?:^|;)[^=;]++="?([^\s";]++)')
_LETTERS_AND_DIGITS = re.compile(r"(?=\D*+\d)(?=[^A-Za-z]*+[A-Za-z])\S{8,}")
_FORM_FIELD = re.compile(r"(?:^|&)([\w.%-]++)=([^&]*+)")
# Its issuer has given each of these a start by which it can be known.
_MARKED_TOKEN = re.compile(r"(gh[opsu]_|github_pat_|glpat-|xox[abp]-|[rs]k_live_|eyJ[\w-]++\.eyJ)[\w.-]{16,}")
_LABEL = re.compile(r"\W*+[A-Za-z_-]*+[ =:\"]++")  # such as `Bearer ` or `; day=`
_PRIVATE_KEY = "PRIVATE KEY-----"
_SHELL_EXPANSION = re.compile(r"\$[\w{(]|`")
# A random text can start with a slash too, but it has capitals, or no second one.
_PATH = re.compile(
    r"(~|\.\.?|/(etc|home|root|run|var|srv|opt|usr|tmp|mnt|media|data|app|secrets))/[^\n+=]*|/[a-z_-]+(/[a-z0-9._-]+)+"
)
_SETTINGS = frozenset(("true", "false", "none", "null", "unset", "empty"))


def in_value(name: str, value: str) -> set[str]:
    """Returns what to mask of a variable, a header or a field. No shell reads the value any more."""
    found, meaning = _in_text(value, for_shell=False, name=name), secret_names.meaning(name)
    plain = value.strip()
    if meaning in ("password", "secret") and not _PATH.fullmatch(plain):
        # A short word or number under a name such as KEY or MAX_TOKENS is a setting.
        found |= forms(value, even_if_short=meaning == "password" or not (plain.isalpha() or plain.isdigit()))
        if credential := _SCHEME.fullmatch(value):
            found.add(credential[1])
        if "cookie" in name.lower():  # a server may quote one without its name
            found |= _long(set(_COOKIE_VALUE.findall(value)))
    elif _PRIVATE_KEY in value or _MARKED_TOKEN.fullmatch(plain):
        found |= forms(value)
    if meaning != "plain" and (url := _URL.fullmatch(plain)):
        found |= _keys_in(url["path"])
        if meaning == "secret_url" and (url["path"] or url["query"]):
            found |= {plain} | _keys_in(url["query"].replace("&", "/").replace("=", "/"))
    return found


def forms(secret: str, *, even_if_short: bool = False) -> set[str]:
    """Returns the ways in which a job may print the secret.

    A program that logs a key of several lines puts a prefix on each.
    """
    found = {str(secret), secret.strip(), _as_traced(secret)}
    if placeholders.MARK in secret:  # only the text around a placeholder is the same in each run
        found |= _long({part.strip() for part in secret.split(placeholders.MARK)[::2] if not _LABEL.fullmatch(part)})
    lines = (secret.replace("\\n", "\n") if _PRIVATE_KEY in secret else secret).splitlines()
    if len(lines) > 1:
        found |= _long({line.strip() for line in lines if not line.lstrip().startswith("-----")})
    return found if even_if_short and secret.strip().lower() not in _SETTINGS else _long(found)


@lru_cache(maxsize=256)  # many jobs share a value
def in_text(text: str) -> frozenset[str]:
    """Returns the secret parts of each URL in the text, and the value in `password=…`, `--password …` and the like."""
    return frozenset(_in_text(text, for_shell=False))


@lru_cache(maxsize=256)
def in_command(text: str) -> frozenset[str]:
    """Works like `in_text` for a text that a shell will read, where `$NAME` is no secret."""
    return frozenset(_in_text(text, for_shell=True))


def in_form(text: str) -> set[str]:
    """Returns the secrets of a query or form: each as typed, as it goes on the wire, and as the server decodes it."""
    found: set[str] = set()
    for name, value in _FORM_FIELD.findall(text):
        for form in (value, on_the_wire(value), unquote_plus(value)):
            found |= in_value(name, form)
    return found


def in_request(url: str, header_values: Iterable[str]) -> set[str]:
    """Returns what to mask in this request's own answer: its query, and each value that is no plain word or number."""
    query = url.partition("#")[0].partition("?")[2]
    fields = [form for _, value in _FORM_FIELD.findall(query) for form in (value, unquote_plus(value))]
    found = set(filter(_LETTERS_AND_DIGITS.fullmatch, [*fields, *header_values]))
    return found | {f"?{query}"} if query else found


def basic_login(url: str) -> str | None:
    """Returns a URL's user and password as a header has them, in UTF-8 as curl sends them."""
    if "@" not in url or (parts := urlsplit(url)).username is None:
        return None
    return b64encode(unquote_to_bytes(f"{parts.username}:{parts.password or ''}")).decode()


def on_the_wire(text: str) -> str:
    return quote(text, safe=URL_CHARACTERS, errors="replace")


def _in_text(text: str, *, for_shell: bool, name: str = "") -> set[str]:
    def is_literal(match: re.Match[str], group: int) -> bool:
        if not (for_shell and _SHELL_EXPANSION.match(match[group])):
            return True
        start = match.start(group)
        return text.count("'", text.rfind("\n", 0, start) + 1, start) % 2 == 1

    found: set[str] = set()
    if "@" in text:
        for match in _USER_IN_URL.finditer(text):
            if is_literal(match, 2):
                user, password = match.groups()
                found |= {password, unquote(password)} if len(password) >= SHORTEST_MASKED else {f"{user}:{password}"}
                found.add(_as_basic(unquote(user), unquote(password)))
                found |= _long({re.split("[/?#]", password)[0]})  # a parser stops there, and quotes it as a bad port
        found.update(filter(_RANDOM.fullmatch, _KEY_AS_USER.findall(text)))
    if "://" in text:
        for url in _URL.finditer(text):
            if _KEY_IN_PATH.search(url[0]):
                found |= _keys_in(url["path"])
            found.update(filter(_LONG_KEY.fullmatch, url["path"].split("/")))
            for field, value in _FORM_FIELD.findall(url["query"]):
                is_secret = secret_names.meaning(field) in ("password", "secret")
                if is_secret and not (for_shell and _SHELL_EXPANSION.search(value)):
                    found |= _long({value, unquote(value)})
    for match in _labelled(text, name):
        group = match.lastindex or 0
        if is_literal(match, group) and not _PATH.fullmatch(match[group]):
            found |= forms(match[group], even_if_short=True)
            if match.re is _USER_AND_PASSWORD:
                found.add(_as_basic(*match.groups()))
            if match.re is _SIGNATURE:
                found.add(unquote(match[group]))
    return found | set(map(_as_traced, found))


def _labelled(text: str, name: str) -> Iterator[re.Match[str]]:
    """Finds the values that the text before them calls secret. Each is its match's last group."""
    for sign, pattern in _LABELS:
        if sign in text:
            yield from pattern.finditer(text)
    if "=" in text or ": " in text:
        for match in _LABELLED_KEY.finditer(text):
            if secret_names.meaning(match[1]) in ("password", "secret") and _is_like_a_key(match[2]):
                yield match
    if not _SHORT_OPTION.search(text):
        return
    for command in _COMMAND.finditer(text):
        start, end = command.span()
        if _MYSQL.search(name) or _MYSQL.search(command[0]):
            yield from _MYSQL_PASSWORD.finditer(text, start, end)
        for program, option in _PASSWORD_OPTIONS.items():
            if found := program.search(text, start, end):
                yield from option.finditer(text, found.end(), end)
        if (curl := command[0].rfind("curl ")) >= 0:
            yield from _USER_AND_PASSWORD.finditer(text, start + curl, end)
        elif not _OTHER_USER_OPTION.search(f"{name} {command[0]}"):
            yield from _USER_AND_PASSWORD.finditer(text, start, end)


def _is_like_a_key(value: str) -> bool:
    """A value with a slash is a path or the name of an object."""
    return "/" not in value and bool(_NO_PLAIN_WORD.fullmatch(value[:200]))


def _as_basic(user: str, password: str) -> str:
    """Returns the login as `curl -v` prints its header."""
    return b64encode(f"{user}:{password}".encode(errors="surrogateescape")).decode()


def _as_traced(secret: str) -> str:
    """Returns the secret as `set -x` prints it, inside single quotes."""
    return secret.replace("'", "'\\''")


def _keys_in(path: str) -> set[str]:
    return set(filter(_RANDOM.fullmatch, path.split("/")))


def _long(secrets: set[str]) -> set[str]:
    return {secret for secret in secrets if len(secret) >= SHORTEST_MASKED_ANYWHERE}

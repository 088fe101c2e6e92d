"""Tells a credential by the words of its name and the form of its value."""

import re
from urllib.parse import quote, unquote, unquote_plus

from quzenixd.core import secret_names
from quzenixd.core.calendar.parsing import URL_CHARACTERS
from quzenixd.core.secrets import SHORTEST_MASKED, SHORTEST_MASKED_ANYWHERE

_SCHEME = re.compile(r"(?:bearer|basic|token)\s+(\S+)", re.IGNORECASE)
# Not urlsplit, which raises on a password with brackets, and quotes it. People leave a / in a password unencoded.
_USER_IN_URL = re.compile(r"://([^\s/?#:\[]*+):([^\s/?#]+|(?![0-9]++[/?#])[^\s@]{1,500}+)@")
_KEY_AS_USER = re.compile(r"://([^\s/?#:@]++):?@")
_URL = re.compile(r"https?://(?:[^\s/?#@]*+@)?(?P<host>[^\s/?#'\"]*+)/?(?P<path>[^\s?#'\"]*+)\??(?P<query>[^\s#'\"]*+)")
_KEY_IN_PATH = re.compile(r"://(hooks\.|hc-ping\.com/)|/(\w*webhook\w*/|bot[0-9]+:)")
_RANDOM = re.compile(r"(?=[^0-9]*+[0-9]|([^A-Z]*+[A-Z]){2})(?=[^A-Za-z]*+[A-Za-z])[\w:.=+@%-]{16,}")
# In free text only these names count.
_ASSIGNMENT = re.compile(
    r"(?:password|passwd|passphrase|[_;]pwd|_pass|secret|token|(?:api|access|secret|account)_?key)="
    r"""(?:'([^'\n]*+)'|"([^"\n]*+)"|['"]?([^\s'"&;]++))""",
    re.IGNORECASE,
)
_FORM_FIELD = re.compile(r"(?:^|&)([\w.%-]++)=([^&]*+)")
# Its issuer has given each of these a start by which it can be known.
_MARKED_TOKEN = re.compile(r"(gh[opsu]_|github_pat_|glpat-|xox[abp]-|[rs]k_live_|eyJ[\w-]++\.eyJ)[\w.-]{16,}")
_PRIVATE_KEY = "PRIVATE KEY-----"
_SHELL_EXPANSION = re.compile(r"\$[\w{(]|`")
# A random text can start with a slash too, but it has capitals, or no second one.
_PATH = re.compile(
    r"(~|\.\.?|/(etc|home|root|run|var|srv|opt|usr|tmp|mnt|media|data|app|secrets))/[^\n+=]*|/[a-z_-]+(/[a-z0-9._-]+)+"
)
_SETTINGS = frozenset(("true", "false", "none", "null", "unset", "empty"))


def in_value(name: str, value: str) -> set[str]:
    """What to mask of a variable, a header or a field. No shell reads the value any more."""
    found, meaning = in_text(value), secret_names.meaning(name)
    plain = value.strip()
    if meaning in ("password", "secret") and not _PATH.fullmatch(plain):
        found |= forms(value, even_if_short=meaning == "password")
        if credential := _SCHEME.fullmatch(value):
            found.add(credential[1])
    elif _PRIVATE_KEY in value or _MARKED_TOKEN.fullmatch(plain):
        found |= forms(value)
    if meaning != "plain" and (url := _URL.fullmatch(plain)):
        found |= _keys_in(url["path"])
        if meaning == "secret_url" and (url["path"] or url["query"]):
            found |= {plain} | _keys_in(url["query"].replace("&", "/").replace("=", "/"))
    return found


def forms(secret: str, *, even_if_short: bool = False) -> set[str]:
    """The ways in which a job may print it. A program that logs a key of several lines puts a prefix on each."""
    found = {str(secret), secret.strip()}
    lines = (secret.replace("\\n", "\n") if _PRIVATE_KEY in secret else secret).splitlines()
    if len(lines) > 1:
        found |= _long({line.strip() for line in lines if not line.lstrip().startswith("-----")})
    return found if even_if_short and secret.strip().lower() not in _SETTINGS else _long(found)


def in_text(text: str) -> set[str]:
    """The secret parts of each URL in the text, and the value in `password=…`."""
    return _in_text(text, for_shell=False)


def in_command(text: str) -> set[str]:
    """The same for a text that a shell will read, where `$NAME` is no secret."""
    return _in_text(text, for_shell=True)


def in_form(text: str) -> set[str]:
    """Of a query or a form: each as typed, as it goes on the wire, and as the server decodes it."""
    found: set[str] = set()
    for name, value in _FORM_FIELD.findall(text):
        for form in (value, on_the_wire(value), unquote_plus(value)):
            found |= in_value(name, form)
    return found


def on_the_wire(text: str) -> str:
    return quote(text, safe=URL_CHARACTERS, errors="replace")


def _in_text(text: str, *, for_shell: bool) -> set[str]:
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
        found.update(filter(_RANDOM.fullmatch, _KEY_AS_USER.findall(text)))
    if "://" in text:
        for url in _URL.finditer(text):
            if _KEY_IN_PATH.search(url[0]):
                found |= _keys_in(url["path"])
            for name, value in _FORM_FIELD.findall(url["query"]):
                if secret_names.meaning(name) == "secret" and _RANDOM.fullmatch(value):
                    found |= {value, unquote(value)}
    if "=" in text:
        for match in _ASSIGNMENT.finditer(text):
            group = match.lastindex or 0
            if is_literal(match, group) and not _PATH.fullmatch(match[group]):
                found |= forms(match[group], even_if_short=True)
    return found


def _keys_in(path: str) -> set[str]:
    return set(filter(_RANDOM.fullmatch, path.split("/")))


def _long(secrets: set[str]) -> set[str]:
    return {secret for secret in secrets if len(secret) >= SHORTEST_MASKED_ANYWHERE}

"""Tells a credential by its name, or by its place in a URL."""

import re
from functools import lru_cache
from urllib.parse import quote, unquote, unquote_plus

from quzenixd.core.parsing import URL_CHARACTERS
from quzenixd.core.secrets import SHORTEST_MASKED

_ANYWHERE_IN_NAME = re.compile("password|passwd|passphrase|secret|token|key|authorization|credential|cookie")
_END_OF_NAME = re.compile(r"(?:pass|pwd|pw|auth|creds|pat|sig|signature|salt)[\W\d_]*\Z")
_HARMLESS_NAME = re.compile(r"(?:old)?pwd|.*(?:bypass|compass|askpass|compat)")
_SCHEME = re.compile(r"(?:bearer|basic|token)\s+(\S+)", re.IGNORECASE)
# Not urlsplit, which raises on a password with brackets, and quotes it.
_USER_IN_URL = re.compile(r"://([^\s/?#:]*):([^\s/?#]+)@")
# In free text only these names count, and no value that is a variable or a path.
_ASSIGNMENT = re.compile(
    r"""(?:password|passwd|_pwd|_pass|secret|token|api_?key)=['"]?([^\s'"&;$`/][^\s'"&;]*)""", re.I
)
_FORM_FIELD = re.compile(r"(?:^|&)([\w.%-]+)=([^&]*)")


@lru_cache(maxsize=1024)
def is_secret_name(name: str) -> bool:
    name = name.lower()
    if _ANYWHERE_IN_NAME.search(name):
        return True
    return bool(_END_OF_NAME.search(name)) and not _HARMLESS_NAME.fullmatch(name)


def in_value(name: str, value: str) -> set[str]:
    """What to mask of a variable, a header or a field."""
    found = in_text(value)
    if is_secret_name(name):
        found |= {str(value), value.strip()}
        if credential := _SCHEME.fullmatch(value):
            found.add(credential[1])
    return found


def in_text(text: str) -> set[str]:
    """The password of each URL in the text, and the value in `password=…`."""
    found: set[str] = set()
    if "@" in text:
        for user, password in _USER_IN_URL.findall(text):
            if len(password) < SHORTEST_MASKED:
                found.add(f"{user}:{password}")  # too short to be masked by itself
            elif not password.startswith("$"):
                found |= {password, unquote(password)}
    if "=" in text:
        found.update(_ASSIGNMENT.findall(text))
    return found


def in_form(text: str) -> set[str]:
    """Of a query or a form: each as typed, as it goes on the wire, and as the server decodes it."""
    found: set[str] = set()
    for name, value in _FORM_FIELD.findall(text):
        for form in (value, on_the_wire(value), unquote_plus(value)):
            found |= in_value(name, form)
    return found


def on_the_wire(text: str) -> str:
    return quote(text, safe=URL_CHARACTERS, errors="replace")

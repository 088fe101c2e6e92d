"""What the name of a variable, a header or a field says about its value."""

import re
from functools import lru_cache
from typing import Literal

Meaning = Literal["password", "secret", "secret_url", "ping_url", "plain"]

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# Names run words together, as PGPASSWORD and APIKEY do.
_PASSWORD = re.compile("password|passwd|passphrase|passcode")
_SECRET_WORD = re.compile(r".*(secret|token|authorization|credential|cookie).*|.*key(s|data|material|value)?")
_PASSWORD_AT_THE_END = re.compile(r".*(pass|pwd|pw|secret|token)|pin|apikey")
_SECRET_AT_THE_END = re.compile(r".*(auth|creds|pat|sig|signature|salt)")
# Before the end, as in DB_PASS_PROD, `pass` is a password unless a word beside it gives it another sense.
_PASSWORD_WITHIN = re.compile(r"(^|_)((db|pg)?pass|pwd|pw)_")
_OTHER_PASS = re.compile(
    r"(^|_)(first|second|last|one|two|single|multi)_pass_"
    r"|pass_(through|thru|rate|mark|threshold|fail|env|args|headers?)"
)
_HARMLESS_WORD = re.compile(
    r".*(bypass|compass|askpass|compat|tokenize.*|secretar.*|secretsmanager|passwordless|cookiecutter)"
    r"|(mon|tur|hoc|hot|whis|don|val)keys?"
)
_HARMLESS_KEY = re.compile(r"(^|_)(public|sort|partition|cache|foreign|idempotency)_key$")
# As the last word, these make it the name of something that has to do with a secret, and is none.
_ABOUT_A_SECRET = re.compile(
    r".*(file|path|dir|folder)s?|filename|directory|location|name|user|username|host|hostname|port|domain|region"
    r"|type|method|mode|format|algorithm|length|size|bits|limit|count|ttl|timeout|expiry|lifetime|seconds|days"
    r"|enabled|required|provider|backend"
)
_ADDRESS = re.compile(r".*(url|uri|endpoint)s?|addr|address")
_HOOK = re.compile(r".*hooks?")
_PING = re.compile(r"ping|heartbeat|healthchecks?|hc|push|snitch|cronitor")


@lru_cache(maxsize=1024)
def meaning(name: str) -> Meaning:
    """Says what a name tells of its value.

    A `password` is secret even if it is short, and a `ping_url` may have a key in its path.
    """
    words = [word.lower() for word in _WORD.findall(name)]
    joined = "_".join(words)
    if not words or joined in ("pwd", "oldpwd") or _HARMLESS_KEY.search(joined):
        return "plain"
    last = words[-1]
    if _ABOUT_A_SECRET.fullmatch(last):
        return "plain"
    telling = [word for word in words if not _HARMLESS_WORD.fullmatch(word)]
    has_secret_word = any(map(_SECRET_WORD.fullmatch, telling))
    if telling and not _ADDRESS.fullmatch(last):
        end = last if last in telling else ""
        if _PASSWORD.search("".join(telling)) or _PASSWORD_AT_THE_END.fullmatch(end):
            return "password"
        if has_secret_word or _SECRET_AT_THE_END.fullmatch(end):
            return "secret"
        if _PASSWORD_WITHIN.search(joined) and not _OTHER_PASS.search(joined):
            return "secret"
    if any(_HOOK.fullmatch(word) or word == "secret" for word in telling):
        return "secret_url"
    return "ping_url" if has_secret_word or any(map(_PING.fullmatch, telling)) else "plain"

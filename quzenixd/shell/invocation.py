"""How a command that is given as text is started, if its job sets no `shell`."""

import os
import re
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from quzenixd.shell.forms import SH, Form, form_of, without_env
from quzenixd.shell.reading import read

_CHANGES_THE_GRAMMAR = re.compile(r"\b(?:extglob|expand_aliases)\b")
_ARGUMENT_CHARACTERS = 30_000  # Linux takes 128 KiB in one argument
# bash keeps a descriptor that a redirection has replaced, just above the new one, and closes it in each program.
# So the step log is 59 to the shell alone, and lvm does not warn of a leak.
_DRIVER = (
    'exec 57>&"$QUZENIXD_STEP_LOG" 58>&57 {QUZENIXD_STEP_LOG}>&-; eval "$QUZENIXD_HELPERS"; '
    'printf -v _qz_script %s "$@"; set --; { exec 57>&- 58>&-; eval "$_qz_script"; } 57>&58'
)
_END = "\n{ _qz_mark end; } 2>/dev/null || builtin exit"
# Many interpreters need a real file. Python also imports from that file's folder, so the folder is a private one.
_FROM_A_FILE = (
    "folder=$(command -p mktemp -d) || exit 126; trap 'command -p rm -rf \"$folder\"' EXIT; trap : HUP INT TERM; "
    'printf %s "$1" >"$folder/script" || exit 126; shift; "$@" "$folder/script"'
)


class Invocation(NamedTuple):
    arguments: tuple[str, ...]
    helpers: str | None = None  # for the variable QUZENIXD_HELPERS. With them, the shell keeps a step log


@lru_cache(maxsize=1024)
def invocation(text: str, bash: str | None, *, has_success_codes: bool) -> Invocation:
    form = form_of(text)
    if form.kind == "program":
        return Invocation((SH, "-c", _FROM_A_FILE, SH, text, *form.interpreter))
    reading = read(text, has_success_codes=has_success_codes)
    if bash is None or not reading.needs_bash:
        return Invocation((SH, "-c", text))

    script = reading.text
    if not _CHANGES_THE_GRAMMAR.search(text):
        # In one group, a script with a syntax error runs no step, and an error in arithmetic ends it.
        script = f"{{ :; {script}\n\n}}"
    script += _END
    parts = [script[at : at + _ARGUMENT_CHARACTERS] for at in range(0, len(script), _ARGUMENT_CHARACTERS)]
    words = _bash_words(form, bash)
    return Invocation((*words, "-c", _DRIVER, SH if form.is_for_sh else bash, *parts), _helpers(form))


def _bash_words(form: Form, bash: str) -> tuple[str, ...]:
    words = tuple(word for word in form.interpreter if word not in ("-", "--"))
    if form.is_for_sh:
        return bash, "--posix", "+B", *(without_env(words)[1:] if words else ())
    return words or (bash,)


def _helpers(form: Form) -> str:
    has_echo_of_dash = form.is_for_sh and _sh_is_dash()
    lines = [_helpers_file(), "_qz_echo_of_dash" * has_echo_of_dash, "set -e" * (form.kind == "script")]
    return "\n".join(lines)


@cache
def _sh_is_dash() -> bool:
    return Path(os.path.realpath(SH)).name == "dash"


@cache
def _helpers_file() -> str:
    lines = Path(__file__).with_name("helpers.sh").read_text(encoding="ascii").splitlines()
    return "\n".join(line.strip() for line in lines if line and not line.lstrip().startswith("#"))

"""How a command that is given as text is started, if its job sets no `shell`."""

import os
import re
from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from quzenixd.shell.forms import SH, Form, form_of, without_env
from quzenixd.shell.reading import read

_CHANGES_THE_GRAMMAR = re.compile(r"\b(?:extglob|expand_aliases)\b")
_NAMES_ITS_FILE = re.compile(r"\$\{?0|BASH_SOURCE")
_PART_CHARACTERS = 30_000  # Linux takes 128 KiB in one variable
_NO_TRACE = "{ _qz_trace=${-//[^x]}; set +x; } 2>/dev/null"
_TRACE = "[[ -z $_qz_trace ]] || set -x"
# bash keeps a descriptor that a redirection has replaced, just above the new one, and closes it in each program.
# So the step log is 59 to the shell alone, and lvm does not warn of a leak. A script that starts itself again has none.
_OPEN_LOG = (
    "case ${QUZENIXD_STEP_LOG-} in 57) ;; '') exec 57>/dev/null ;; "
    '*) exec 57>&"$QUZENIXD_STEP_LOG" {QUZENIXD_STEP_LOG}>&- ;; esac; '
    "exec 58>&57; unset QUZENIXD_STEP_LOG"
)
_RUN = '{ exec 57>&- 58>&-; eval "$_qz_script"; } 57>&58'
_END = "\n{ _qz_mark end; } 2>/dev/null || builtin exit"
_OUTLAST_SIGNALS = "trap : HUP INT QUIT USR1 USR2 ALRM TERM"
# A >(…) ends only with the script if `exit` leaves its command, and the EXIT trap may still write to it.
_AWAIT_OUTPUTS = (
    f'helpers=$QUZENIXD_PARENTS_HELPERS; unset QUZENIXD_PARENTS_HELPERS; {_OUTLAST_SIGNALS}; "$@"; code=$?; '
    '{ eval "$helpers"; trap - ERR; _qz_await_left_outputs 59>&"$QUZENIXD_STEP_LOG"; } 2>/dev/null; exit "$code"'
)
# Many interpreters need a real file. Python also imports from that file's folder, so the folder is a private one.
_MAKE_FILE = (
    "folder=$(command -p mktemp -d) || exit 126; trap 'command -p rm -rf \"$folder\"' EXIT; "
    f"{_OUTLAST_SIGNALS}; "
    'file=$folder/${QUZENIXD_JOB:-script}; printf %s "$_qz_text" >"$file" && command -p chmod u+x "$file" || exit 126'
)


class Invocation(NamedTuple):
    arguments: tuple[str, ...]
    variables: Mapping[str, str] = {}  # they carry the text, which `pgrep -f` in it must not find
    logs_steps: bool = False


@lru_cache(maxsize=1024)
def invocation(text: str, bash: str | None, *, has_success_codes: bool, is_question: bool = False) -> Invocation:
    form = form_of(text)
    if form.kind == "program":
        return _from_a_file(text, form.interpreter)
    reading = read(text, has_success_codes=has_success_codes, is_question=is_question)
    if bash is None or not reading.needs_bash:
        return Invocation((SH, "-c", text))
    script = _in_bash(text, reading.text, form, bash)
    if "_qz_note_output" not in reading.text:
        return script
    variables = {**script.variables, "QUZENIXD_PARENTS_HELPERS": _helpers_file()}
    # With -p it does not read BASH_ENV, which is the script's.
    return Invocation((bash, "-p", "-c", _AWAIT_OUTPUTS, bash, *script.arguments), variables, logs_steps=True)


def _in_bash(text: str, strict_text: str, form: Form, bash: str) -> Invocation:
    words = _bash_words(form, bash)
    if not (form.interpreter and _NAMES_ITS_FILE.search(text)):
        take, variables = _carried(_enclosed(strict_text))
        driver = f'{_NO_TRACE}; {take}; _qz_script=$_qz_text; {_OPEN_LOG}; eval "$QUZENIXD_HELPERS"; '
        driver += f"unset QUZENIXD_HELPERS; {_RUN}"
        arguments = (*words, "-c", driver, SH if form.is_for_sh else bash)
        return Invocation(arguments, variables | {"QUZENIXD_HELPERS": _helpers(form)}, logs_steps=True)

    # All of it stands on the file's second line, so that each line of the script keeps its number.
    script = _on_one_line(_enclosed(strict_text.partition("\n")[2]))
    driver = f"{_NO_TRACE}; {_OPEN_LOG}; eval {_on_one_line(_helpers(form))}; _qz_script={script}; {_RUN}"
    first_line = bash if form.is_for_sh else " ".join(form.interpreter)
    return _from_a_file(f"#!{first_line}\n{driver}\n", words)._replace(logs_steps=True)


def _enclosed(script: str) -> str:
    """In one group, a script with a syntax error runs no step, and an error in arithmetic ends it."""
    if _CHANGES_THE_GRAMMAR.search(script):
        return f"{_TRACE}; {script}{_END}"
    return f"{{ {_TRACE}; {script}\n\n}}{_END}"


def _from_a_file(text: str, interpreter: tuple[str, ...]) -> Invocation:
    take, variables = _carried(text)
    return Invocation((SH, "-c", f'{take}; {_MAKE_FILE}; "$@" "$file"', SH, *interpreter), variables)


def _carried(text: str) -> tuple[str, dict[str, str]]:
    """Returns the steps that put the text into `_qz_text`, and the variables that they take it from."""
    starts = range(0, len(text), _PART_CHARACTERS)
    parts = {f"QUZENIXD_TEXT_{number}": text[at : at + _PART_CHARACTERS] for number, at in enumerate(starts)}
    return f"_qz_text={''.join(f'${name}' for name in parts)}; unset {' '.join(parts)}", parts


def _on_one_line(text: str) -> str:
    return "$'" + text.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n") + "'"


def _bash_words(form: Form, bash: str) -> tuple[str, ...]:
    words = tuple(word for word in form.interpreter if word not in ("-", "--"))
    if form.is_for_sh:
        return bash, "--posix", "+B", *(without_env(words)[1:] if words else ())
    return words or (bash,)


def _helpers(form: Form) -> str:
    has_echo_of_dash = form.is_for_sh and sh_is_dash()
    lines = [_helpers_file(), "_qz_echo_of_dash" * has_echo_of_dash, "set -e" * (form.kind == "script")]
    return "\n".join(lines)


@cache
def sh_is_dash() -> bool:
    return Path(os.path.realpath(SH)).name == "dash"


@cache
def _helpers_file() -> str:
    lines = Path(__file__).with_name("helpers.sh").read_text(encoding="ascii").splitlines()
    return "\n".join(line.strip() for line in lines if line and not line.lstrip().startswith("#"))

"""What a command job does in another way than it did in 2.0.0."""

import re
from collections.abc import Container, Iterable, Iterator

from quzenixd.core.model.job import Command
from quzenixd.core.variables import Assignment
from quzenixd.shell.forms import form_of, is_plain_line
from quzenixd.text.formats import listed

_MOST_LINES = 10
_ON_ONE_LINE = {
    "stage": "a failed stage now fails its pipeline. If that is no failure, set `shell: /bin/sh`",
    "loop": "a failed pass or list now fails its loop. If that is no failure, set `shell: /bin/sh`",
    "wait": "`wait` now fails if a background job has failed. To allow that, write `wait || true`",
    "and": "success_codes no longer excuses a step before &&. If it should, set `shell: /bin/sh`",
    "redirection": "&> now redirects the output, where dash sent the program to the background",
}
_IN_A_SCRIPT = {
    "and": "a failure before && now ends the script ({}). If it is a question, write `if …; then …; fi`",
    "assignment": "a failure inside $(…) in an assignment now ends the script ({}). To allow it, add `|| true` inside",
    "argument": "a failed $(…) or <(…) now ends the script ({}). To allow it, add `|| true` inside",
    "output": "a >(…) is now waited for, and its failure fails its command ({}). To allow it, add `|| true` inside",
    "guard": "a false test before && is no longer a failure ({}). If it is one, put the test on a line of its own",
    "search": "a grep that finds nothing no longer fails its pipeline ({}). If it should, add `set -o pipefail`",
    "wait": "`wait` now fails if a background job has failed ({}). To allow that, write `wait || true`",
}
# What the importer of 2.0.0 wrote still runs, but hides work that was not done.
_AS_IMPORTED = {
    r"\bflock -E 0 ": "with -E 0, a busy lock is a success. Import the line again, or replace flock with `lock`",
    r"^(?!.*; else )(?=.*\bif ).*; fi$": "here a false guard is a success. Import the line again, or use `only_if`",
}
OUTDATED_IMPORT = "this line hides a failure that the importer now shows. Import the line again"
_CODES = "success_codes now judges only an `exit` and the last step. To allow N earlier, write `{ … || [ $? = N ]; }`"
_INTERPRETER = "the first line now chooses the interpreter. For bash as before, remove it"
_AS_SH = "quotes and backslashes now mean what they do to sh. 'Single quotes' keep a text as it is"
GETS_TZ = "the command now gets the daemon's TZ. For the machine's zone, put `TZ: :/etc/localtime` under env"
_REPLACED = "$NAME is now replaced where NAME is set. For the plain text, write $$NAME"


def since_2_0_0(command: Command) -> Iterator[str]:
    if isinstance(command.command, str) and "\n" not in command.command:
        yield from (message for pattern, message in _AS_IMPORTED.items() if re.search(pattern, command.command))
    if command.own_shell or not isinstance(command.command, str) or is_plain_line(command.command):
        return
    from quzenixd.shell.reading import read

    form = form_of(command.command)
    changes = read(command.command, has_success_codes=command.has_success_codes).changes
    if form.kind == "line":
        yield from (_ON_ONE_LINE[change.kind] for change in changes)
        return
    if form.kind == "program" or form.is_for_sh:
        yield _INTERPRETER
    if form.kind == "script" and command.has_success_codes:
        yield _CODES
    for kind, message in _IN_A_SCRIPT.items():
        if lines := [change.line for change in changes if change.kind == kind]:
            yield message.format(f"its {_lines(lines)}")


def in_variables(assignments: Iterable[Assignment], known: Container[str], path: str) -> Iterator[str]:
    """Words how the variables' meaning has changed. `path` is that of an env file, or empty for `env`."""
    replaced, as_sh, earlier = [], [], set()
    for each in assignments:
        for mention in each.mentions:
            is_set = mention.name in known or mention.name in earlier
            if mention.typed.startswith("$${"):
                is_set = bool(path)  # under `env` it was an escape already
            if is_set:
                replaced.append(each.line)
        as_sh += [each.line] * each.follows_sh
        earlier.add(each.name)
    if replaced:
        yield f"{path}, {_lines(replaced)}: {_REPLACED}" if path else _REPLACED
    if as_sh:
        yield f"{path}, {_lines(as_sh)}: {_AS_SH}"


def _lines(numbers: list[int]) -> str:
    texts = [str(number) for number in dict.fromkeys(numbers)]
    return f"line{'s' * (len(texts) > 1)} {listed(texts, _MOST_LINES)}"

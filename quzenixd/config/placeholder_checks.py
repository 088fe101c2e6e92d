"""Checks where a job uses its parameters, its slot and its item."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from quzenixd.config.items import MENTION_OF_ITEM
from quzenixd.config.layers import Layer, blame, origin
from quzenixd.core import placeholders
from quzenixd.core.calendar.parsing import suggestion
from quzenixd.core.model.job import Command, Job, Request
from quzenixd.core.policy import params
from quzenixd.core.policy.file_writers import named_files

# Not the shell's own forms for a variable named slot, such as ${slot:-$(date +%F)}.
_IN_COMMAND = re.compile(r"\$\{(?:param:(\w+)\}|slot:(?![-=+?0-9])[^}]*%)")
_ITEM_HINT = (
    "a command is not expanded, so that an item can never be run as code: use $QUZENIXD_ITEM or "
    "$QUZENIXD_ITEM_FIELD. For a shell variable of your own, write $item"
)
_SLOT_HINT = 'a command is not expanded: write $(date -d "$QUZENIXD_SCHEDULED_AT" +%F)'
_WAS_TEXT = "${slot:…} is now replaced by the slot's time. For the plain text, write $${slot:…}"
_SHARED_FILE = (
    "with overlap: allow, one attempt could pass on another's file: "
    "put the slot into the path, such as ${slot:%F-%H%M}, or set overlap to skip or queue"
)
_NO_SHELL_HINT = ". A list has no shell to expand that, so write the command as text"


def checked(job: Job, layers: Sequence[Layer]) -> Job:
    """Returns the job with parameters that know where they go, so that they refuse what could not arrive there."""
    for key, command in job.commands.items():
        _check_command(job, key, command, layers)
    if job.overlap == "allow" and not all(placeholders.has_slot(file.path) for file in named_files(job)):
        blame(layers, "expect_file", _SHARED_FILE)
    if not (job.params or layers[-1].reader.has_met_placeholders):
        return job
    declared = dict(job.params)
    for key, text in _texts(job):
        if _may_be_meant_as_text(job, key, text):
            reader, line, where = origin(layers, key)
            reader.changed(line, where, _WAS_TEXT)
        for name in placeholders.param_names(text):
            if name not in declared:
                hint = suggestion(name, declared) or ": declare it under params, or write $${ for a plain ${"
                blame(layers, key, f"the job has no parameter {name[:100]}{hint}")
            elif key == "headers":
                declared[name] = replace(declared[name], in_header=True)
            elif key == "expect_file":
                declared[name] = replace(declared[name], in_file_name=True)
            elif key == "url" and name in placeholders.param_names(text.partition("?")[0]):
                declared[name] = replace(declared[name], in_url_path=True)
    for name, param in declared.items():
        if param is not job.params[name] and (problem := params.unfit_for_places(param)):
            blame(layers, "params", f"{name}: {problem}")
    return replace(job, params=declared) if declared else job


def _may_be_meant_as_text(job: Job, key: str, text: str) -> bool:
    """Returns whether 2.0.0 could have had this job, and sent a placeholder in it as it was typed."""
    uses_new_keys = job.params or job.template or key in ("expect_file", "expect_json")
    return not uses_new_keys and f"{placeholders.MARK}slot:" in text


def _check_command(job: Job, key: str, command: Command, layers: Sequence[Layer]) -> None:
    for name in job.params:
        if name in command.env:
            blame(layers, "params", f"{name} is also under env, which would hide its value: remove one")
    text = command.command if isinstance(command.command, str) else " ".join(command.command)
    if "${" not in text:
        return
    for_a_list = "" if isinstance(command.command, str) else _NO_SHELL_HINT
    if job.template and MENTION_OF_ITEM.search(text):
        blame(layers, key, _ITEM_HINT + for_a_list)
    for found in _IN_COMMAND.finditer(text):
        if found[1] is None:
            reader, line, where = origin(layers, key)
            reader.refuse(line, where, _SLOT_HINT + for_a_list)
        elif job.params:  # otherwise it is bash's form for a part of $param
            hint = f'a command is not expanded, and gets a variable instead: write "${found[1]}"'
            blame(layers, key, hint + for_a_list)


def _texts(job: Job) -> Iterator[tuple[str, str]]:
    does = job.action
    if isinstance(does, Command):
        yield from (("expect_file", file.path) for file in does.expect_file)
    elif isinstance(does, Request):
        yield from (("headers", value) for value in does.headers.values())
        texts = {"url": does.url, "body": does.body, "json": does.json, "expect_json": does.expect_json}
        yield from ((key, text) for key, text in texts.items() if text)

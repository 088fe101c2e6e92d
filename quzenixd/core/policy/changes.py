"""What differs between a job's last success and a failure. Whatever is not known for sure is left out."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from quzenixd.core.model.fingerprints import Change, File, Fingerprint
from quzenixd.core.model.job import KINDS, Command, Job
from quzenixd.core.model.keys import keys_of
from quzenixd.core.secrets import Masker, Secret

_KEYS = {name: key for section in (*KINDS.values(), Job) for name, key in keys_of(section).items()}
_DEFAULTS = {name: key.default for name, key in _KEYS.items()}
_ORDER = {name: place for place, name in enumerate(_KEYS)}  # what a job does comes before its policy
# These may hold a secret that no rule knows, or name a job that a token does not see.
_NEVER_SHOWN = frozenset(
    (
        *("command", "only_if", "finally", "stdin", "url", "proxy", "body", "json", "expect_json", "ping_key"),
        *("ping_url", "ping_start_url", "ping_fail_url", "runbook", "description", "after", "needs", "for_each"),
    )
)
_LONGEST_SHOWN = 60
_UNSET = "nothing"


class Ran(NamedTuple):
    """This says when and where an attempt started."""

    at: float
    node: str


class Recorded(NamedTuple):
    node: str
    since: float
    fingerprint: Fingerprint


class Loading(NamedTuple):
    """A loading is a reload or a start of the daemon that may have changed the job."""

    at: float
    by: str | None  # None for a start


def key_values(job: Job, masker: Masker) -> Iterator[tuple[str, str, str | None]]:
    """Yields each key that is not at its default, with its exact value and the one that may be shown."""
    values = job.key_values() | {"renamed_from": None}
    if not any(command.own_shell for command in job.commands.values()):
        values.pop("shell", None)  # it only follows from the command
    for name, value in values.items():
        if value == _DEFAULTS[name]:
            continue
        if isinstance(value, Mapping):
            yield from ((f"{name}.{entry}", repr(item), None) for entry, item in value.items())
            continue
        shown = None if name in _NEVER_SHOWN else _shown(value)
        is_safe = (
            shown
            and len(shown) <= _LONGEST_SHOWN
            and (not isinstance(value, str | tuple) or masker.text(shown) == shown)
        )
        yield name, shown or repr(value), shown if is_safe else None
    if job.item:
        yield "for_each", repr(job.item), None


def env_files(job: Job) -> tuple[str, ...]:
    first: Command | None = next(iter(job.commands.values()), None)  # they all have the same
    return first.env_file if first else ()


def _shown(value: object) -> str | None:
    if value is None or value == ():
        return _UNSET
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return str(value).removesuffix(".0")
    if isinstance(value, tuple):
        parts = [_shown(part) for part in value]
        return None if None in parts else f"[{', '.join(filter(None, parts))}]"
    if isinstance(value, str):
        return None if isinstance(value, Secret) else value
    return getattr(value, "key", None)  # of a time zone


def in_force(timeline: Sequence[Recorded], attempt: Ran) -> Fingerprint | None:
    """Returns what an attempt ran with. A timeline has the oldest first."""
    found = [each.fingerprint for each in timeline if each.node == attempt.node and each.since <= attempt.at]
    return found[-1] if found else None


def of_keys(timeline: Sequence[Recorded], success: Ran, failure: Ran, loadings: Sequence[Loading]) -> Iterator[Change]:
    before, after = in_force(timeline, success), in_force(timeline, failure)
    if not (before and after):
        return
    here = in_force(timeline, Ran(success.at, failure.node))
    if here and here.definition == before.definition:
        before = here  # its digests can be compared
    # Without a loading since then, this node's row may only be older than the secrets that the other node had.
    can_compare_secrets = before.key_id == after.key_id and (success.node == failure.node or loadings)
    has_new_secret = can_compare_secrets and before.exact_definition != after.exact_definition
    if before.definition == after.definition and not has_new_secret:
        return
    since_then = [each for each in timeline if each.node == failure.node and success.at < each.since <= failure.at]
    for name in sorted(before.keys | after.keys, key=lambda name: (_ORDER.get(name.partition(".")[0], 0), name)):
        if change := _of_key(name, before, after):
            earliest, latest = _when_set(name, after, since_then, success.at)
            possible = [each for each in loadings if earliest < each.at <= latest]
            yield replace(change, at=possible[0].at, by=possible[0].by) if len(possible) == 1 else change


def _of_key(name: str, before: Fingerprint, after: Fingerprint) -> Change | None:
    old, new = before.keys.get(name), after.keys.get(name)
    default = _shown(_KEYS[name].default) if name in _KEYS else None
    change = Change("key", name, before=old.shown if old else default, after=new.shown if new else default)
    are_shown = change.before is not None and change.after is not None
    if old and new and before.key_id == after.key_id:
        if old.digest == new.digest:
            return None
    elif old and new and (not are_shown or old.shown == new.shown):
        return None
    if are_shown:
        return change
    return Change("key", name, "changed" if old and new else "added" if new else "removed")


def _when_set(name: str, final: Fingerprint, timeline: Sequence[Recorded], success_at: float) -> tuple[float, float]:
    """Returns the times between which the key got its final value."""
    latest = success_at
    for each in reversed(timeline):
        if each.fingerprint.keys.get(name) != final.keys.get(name):
            return each.since, latest
        latest = each.since
    return success_at, latest


def of_files(timeline: Sequence[Recorded], success: Ran, failure: Ran) -> Iterator[Change]:
    """A file is compared only with itself on the same node."""
    before, after = in_force(timeline, Ran(success.at, failure.node)), in_force(timeline, failure)
    if not (before and after):
        return
    earlier = {(file.kind, file.name): file for file in before.files}
    for new in after.files:
        old = earlier.get((new.kind, new.name))
        if old is None or not (change := _of_file(old, new, has_digests=before.key_id == after.key_id)):
            continue
        if new.changed_at > success.at:
            yield replace(change, at=new.changed_at)
        elif success.node == failure.node and old.stamp[:1] != new.stamp[:1]:  # an older file has taken its place
            yield change


def _of_file(old: File, new: File, *, has_digests: bool) -> Change | None:
    if "unknown" in (old.state, new.state) or old.state == new.state == "missing":
        return None
    if old.state != new.state:
        return Change(new.kind, new.path or old.path, "added" if new.path else "removed")
    if old.path != new.path:
        return Change(new.kind, new.name, "moved", old.path, new.path)
    if old.target != new.target:
        return Change(new.kind, new.path, "relinked", old.target, new.target)
    if has_digests and old.digest and new.digest and old.digest != new.digest:
        return Change(new.kind, new.path)
    return Change(new.kind, new.path, "mode", f"{old.mode:o}", f"{new.mode:o}") if old.mode != new.mode else None


def of_machine(timeline: Sequence[Recorded], success: Ran, failure: Ran) -> Iterator[Change]:
    before, after = in_force(timeline, success), in_force(timeline, failure)
    if not (before and after):
        return
    if success.node != failure.node:
        yield Change("node", before=success.node, after=failure.node)
    elif before.boot_id != after.boot_id and after.booted_at > success.at:
        yield Change("reboot", failure.node, at=after.booted_at)
    if before.version != after.version:
        yield Change("release", before=before.version, after=after.version)

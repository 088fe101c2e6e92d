"""The places in a config that mean something else than they did in 2.0.0."""

from collections.abc import Iterable, Iterator

from quzenixd.text.formats import plural


def notes(changed: Iterable[tuple[str, int, str, str]], most_places: int | None = None) -> Iterator[str]:
    """Words the changed places, which are given as file, line, key and message.

    Each message comes once, with its places below it.
    """
    places: dict[str, list[str]] = {}
    for file, line, key, message in sorted(set(changed)):
        places.setdefault(message, []).append(f"{file}:{line}: {key}" if line else f"{file}: {key}")
    for message, found in places.items():
        yield f"changed since 2.0.0: {message}"
        shown = found[:most_places]
        yield from (f"  {place}" for place in shown)
        if len(shown) < len(found):
            yield f"  and {plural(len(found) - len(shown), 'more place')}, which `quzenixd check --upgrade` lists"

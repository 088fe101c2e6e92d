"""Puts the tests into an order that keeps the processors busy from the start to the end."""

from collections import defaultdict

import pytest

# These mostly wait, so they should be over while there are still others to fill the time.
_SHARE_OF_THE_RUN = {"e2e": 0.8, "browser": 0.8}


def keep_with_its_fixtures(item):
    """Tests that share a fixture of their file go to one worker together, so that it is set up once."""
    fixtures = item._fixtureinfo.name2fixturedefs.values()
    if any(definitions[-1].scope == "module" for definitions in fixtures):
        item.add_marker(pytest.mark.xdist_group(item.path.stem))


def interleaved(items):
    """Slow tests and groups go first. Among them and among the others, each folder is spread over the whole time.

    Folder by folder, all the workers would wait at once, and later all compute at once.
    """
    kinds = defaultdict(list)
    for item in items:
        is_long = item.get_closest_marker("slow") or item.get_closest_marker("xdist_group")
        kinds[not is_long, item.path.parent.name].append(item)
    places = {}
    for (is_quick, folder), of_kind in kinds.items():
        for number, item in enumerate(of_kind):
            places[item] = is_quick, _SHARE_OF_THE_RUN.get(folder, 1) * number / len(of_kind)
    return sorted(items, key=places.get)

"""The number by which `status` sees that the nodes' configs differ."""

from quzenixd.config.load import load
from quzenixd.config.sources import Sources


def digest(zone):
    return load(Sources.of_text(f"timezone: {zone}\njobs: {{a: {{schedule: '@daily', command: x}}}}")).config.digest


def test_nodes_differ_by_the_time_on_their_clocks_and_not_by_their_zones_names():
    assert digest("UTC") == digest("Etc/UTC")
    assert len({digest(zone) for zone in ("UTC", "Europe/London", "Europe/Berlin")}) == 3

"""Makes an idle process look around less often, or that would be nearly all of a history's work."""

import sys

import quzenixd.cli.wrapped_run  # noqa: F401 (it loads all the modules below)

# By package or module, since a constant is also known wherever it is imported.
_SECONDS = {
    ("quzenixd.scheduler", "ALONE_SECONDS"): 120,
    ("quzenixd.scheduler", "IN_COMPANY_SECONDS"): 30,  # less than a waiting job's own timer, so that a wake-up shows
    ("quzenixd.scheduler", "GAP_SECONDS"): 300,
    ("quzenixd.scheduler", "STALLED_SECONDS"): 300,
    ("quzenixd.scheduler", "SWEEP_SECONDS"): 3600,
    ("quzenixd.scheduler", "RETRY_SECONDS"): 5,
    ("quzenixd.scheduler.report_sender", "LONGEST_SLEEP_SECONDS"): 600,
    ("quzenixd.cli.wrapped_run", "POLL_SECONDS"): 30,
}


def stretch(monkeypatch):
    for (place, name), seconds in _SECONDS.items():
        modules = [module for path, module in sys.modules.items() if f"{path}.".startswith(f"{place}.")]
        found = [(module, each) for module in modules for each in (name, f"_{name}") if hasattr(module, each)]
        assert found, f"{place} has no {name} any more"
        for module, each in found:
            monkeypatch.setattr(module, each, seconds)

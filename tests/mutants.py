"""Runs mutmut over the rules and the gate, and fails if the tests kill too few. Arguments go to `mutmut run`."""

import sys
from collections import Counter
from contextlib import chdir
from functools import partial

from mutmut.__main__ import cli, walk_mutatable_files
from mutmut.configuration import get_mutants_dir
from mutmut.mutation.data import SourceFileMutationData
from mutmut.runners.harness import PytestRunner
from mutmut.stats import status_by_exit_code

LEAST_KILLED = 0.95


class CollectedTests:
    """Starting pytest takes ten times as long as killing a mutant. So it collects the tests once, and we call them."""

    def __init__(self):
        self.calls = {}

    def pytest_itemcollected(self, item):
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        self.calls[item.nodeid] = partial(item.obj, **parameters)

    def run_unmutated(self, runner):
        """A test that cannot be called in this way, such as one with a fixture, must not pass for a kill."""
        with chdir(get_mutants_dir()):
            exit_code = runner.execute_pytest(["--collect-only", "-qq", "tests/rules"], plugins=[self])
        for call in self.calls.values():
            call()
        return exit_code

    def run(self, mutant_name, tests):
        """Returns the exit code that pytest would. The tests that are named after the mutant's module go first."""
        module = mutant_name.split(".")[-2] if mutant_name else ""
        calls = [self.calls[test] for test in sorted(tests or self.calls, key=lambda test: module not in test)]
        try:
            for call in calls:
                call()
        except Exception:  # noqa: BLE001
            return 1
        return 0


def run_mutmut(arguments):
    tests = CollectedTests()
    PytestRunner.run_clean_tests = lambda runner, **_: tests.run_unmutated(runner)
    PytestRunner.run_tests = lambda _, **selection: tests.run(**selection)
    cli(["run", *arguments], standalone_mode=False)


def count_verdicts():
    verdicts = Counter()
    for path in walk_mutatable_files():
        results = SourceFileMutationData(path=path)
        results.load()
        verdicts.update(status_by_exit_code[code] for code in results.exit_code_by_key.values())
    return verdicts


def main(arguments):
    run_mutmut(arguments)
    verdicts = count_verdicts()
    killed, total = verdicts["killed"] + verdicts["timeout"], verdicts.total()
    print(", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()))
    print(f"The tests kill {killed} of {total} mutants: {killed / total:.1%}. They must kill {LEAST_KILLED:.0%}.")
    print("`mutmut results` lists the others, and `mutmut show NAME` shows one.")
    return int(killed < LEAST_KILLED * total)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

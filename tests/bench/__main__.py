"""python -m tests.bench [--chart] [NAME...]: all benchmarks, or those named. --chart redraws the docs' chart."""

import os
import platform
import sys

from tests.bench import (
    at_rest,
    at_scale,
    beside_peers,
    changes,
    chart,
    every_verb,
    held_alerts,
    many_peers,
    pages,
    rig,
    side_commands,
    templates,
    verbs,
    waiting,
)
from tests.support.site import ROOT

BENCHMARKS = {
    benchmark.__name__: benchmark
    for benchmark in (
        beside_peers.http_burst,
        beside_peers.command_burst,
        beside_peers.lone_command,
        beside_peers.start,
        beside_peers.idle,
        at_scale.many_jobs,
        at_scale.shared_window,
        at_scale.plan,
        at_scale.disturbances,
        at_scale.long_output,
        at_scale.output_page,
        at_scale.long_history,
        at_scale.nodes,
        at_rest.idle_memory,
        at_rest.idle_writes,
        verbs.verbs,
        verbs.retry_failing,
        every_verb.every_verb,
        templates.template,
        side_commands.conditions_and_cleanups,
        side_commands.priority,
        side_commands.memory_overshoot,
        waiting.waiting_on_needs,
        held_alerts.held_alerts,
        many_peers.peers_page,
        changes.fingerprints,
        changes.drill,
        pages.pages,
    )
}

names = [word for word in sys.argv[1:] if word != "--chart"]
if unknown := set(names) - set(BENCHMARKS):
    sys.exit(f"no benchmark {', '.join(unknown)}: choose from {', '.join(BENCHMARKS)}")
print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
for name in names or BENCHMARKS:
    BENCHMARKS[name]()
if "--chart" in sys.argv:
    (ROOT / "docs/performance.svg").write_text(chart.draw(rig.REPORTED))

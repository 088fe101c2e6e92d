"""python -m tests.bench [NAME...]: all benchmarks, or those named."""

import os
import platform
import sys

from tests.bench import at_scale, beside_peers

BENCHMARKS = {
    benchmark.__name__: benchmark
    for benchmark in (
        beside_peers.http_burst,
        beside_peers.command_burst,
        beside_peers.lone_command,
        beside_peers.start,
        beside_peers.idle,
        at_scale.many_jobs,
        at_scale.disturbances,
        at_scale.long_history,
        at_scale.nodes,
    )
}

if unknown := set(sys.argv[1:]) - set(BENCHMARKS):
    sys.exit(f"no benchmark {', '.join(unknown)}: choose from {', '.join(BENCHMARKS)}")
print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
for name in sys.argv[1:] or BENCHMARKS:
    BENCHMARKS[name]()

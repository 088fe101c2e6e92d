"""Checks the table of env files against a running systemd. Run it as root, on a throwaway machine."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

rows = json.loads((Path(__file__).parents[1] / "data/env-files.json").read_text())
wrong = 0
with tempfile.NamedTemporaryFile() as file:
    for row in rows:
        Path(file.name).write_bytes(row["file"].encode() + b"\n")
        command = ["systemd-run", "--quiet", "--pipe", "--property", f"EnvironmentFile={file.name}", "printenv", "A"]
        printed = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL).stdout.decode()
        if (printed == row["A"] + "\n") != (row["as in"] in ("both", "systemd")):
            wrong += 1
            print(f"{row}: systemd gives {printed!r}")
print(f"{len(rows) - wrong} passed, {wrong} failed")
sys.exit(bool(wrong))

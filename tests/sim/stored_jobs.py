"""What the record says of each job, without reading all of it after every commit."""

import json

from quzenixd.store.tables import JOBS, RUNS

_ROWS_OF_A_CHANGE = {"INSERT": ["new"], "UPDATE": ["old", "new"], "DELETE": ["old"]}


class StoredJobs:
    """SQLite itself says which jobs to read again: by triggers, and by `data_version` when another connection wrote."""

    def __init__(self, connection):
        self._connection, self._version = connection, None
        self._jobs = {}  # name → its state and its open runs
        connection.create_function("changed", 1, self._forget)
        connection.execute("PRAGMA temp_store = MEMORY")
        for table, column in (("jobs", "name"), ("runs", "job")):
            for change, rows in _ROWS_OF_A_CHANGE.items():
                calls = ", ".join(f"changed({row}.{column})" for row in rows)
                trigger = f"{table}_{change} AFTER {change} ON {table} BEGIN SELECT {calls}; END"
                connection.execute(f"CREATE TEMP TRIGGER {trigger}")

    def read(self, names):
        """Returns at least these jobs, by name."""
        version = self._connection.execute("PRAGMA data_version").fetchall()
        if version != self._version:
            self._version, self._jobs = version, {}
        if unknown := [name for name in names if name not in self._jobs]:
            among, values = "IN (SELECT value FROM json_each(?))", [json.dumps(unknown)]
            for state in map(JOBS.read, self._connection.execute(f"{JOBS.select} WHERE name {among}", values)):
                self._jobs[state.name] = state, []
            rows = self._connection.execute(f"{RUNS.select} WHERE open = 1 AND job {among}", values)
            for run in sorted(map(RUNS.read, rows), key=lambda run: run.seq):
                self._jobs[run.job][1].append(run)
        return self._jobs

    def _forget(self, name):
        self._jobs.pop(name, None)

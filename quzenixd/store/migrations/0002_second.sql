-- The columns are explained in core/records.py.
ALTER TABLE attempts ADD COLUMN redirected_to TEXT;
ALTER TABLE attempts ADD COLUMN output_bytes BIGINT;
ALTER TABLE attempts ADD COLUMN output_offset BIGINT NOT NULL DEFAULT 0;
ALTER TABLE attempts ADD COLUMN cpu_seconds DOUBLE PRECISION;
ALTER TABLE attempts ADD COLUMN peak_memory_bytes BIGINT;
ALTER TABLE runs ADD COLUMN "key" TEXT;
ALTER TABLE jobs ADD COLUMN grace_seconds DOUBLE PRECISION;
ALTER TABLE jobs ADD COLUMN failed_slot DOUBLE PRECISION;
ALTER TABLE jobs ADD COLUMN failed_key TEXT;
UPDATE jobs SET (failed_slot, failed_key) = (
    SELECT scheduled_at, id FROM runs WHERE job = jobs.name AND state = 'failed' AND "trigger" IN ('schedule', 'retry')
    ORDER BY seq DESC LIMIT 1
) WHERE failures > 0;

-- A listing outlasts its owner, until a later one on the same node takes its place.
ALTER TABLE listings ADD COLUMN disabled TEXT NOT NULL DEFAULT '[]';

-- When a daemon was last known to be scheduling, and the latest stretch in which none was.
CREATE TABLE uptime (
    seen_at DOUBLE PRECISION NOT NULL,
    down_since DOUBLE PRECISION,
    down_until DOUBLE PRECISION,
    down_cause TEXT
);
INSERT INTO uptime (seen_at) SELECT coalesce(max(renewed_at), 0) FROM owners WHERE role = 'daemon';

-- On SQLite, a file in the state folder repeats this row after each commit. A database that lags it is a copy.
CREATE TABLE lineage (id TEXT, commits INTEGER NOT NULL);
INSERT INTO lineage VALUES (NULL, 0);

-- An event from each process's latest commit, by which it can tell whether a commit that failed took effect.
CREATE TABLE commits (owner TEXT PRIMARY KEY, event TEXT NOT NULL);

-- Only a running attempt can be overdue.
UPDATE runs SET warned = 0 WHERE open = 1 AND state = 'waiting';

-- Instants are seconds since the Unix epoch. The columns are explained in core/records.py.
CREATE TABLE clock (high_water DOUBLE PRECISION NOT NULL);
INSERT INTO clock VALUES (0);

CREATE TABLE owners (
    id TEXT PRIMARY KEY,
    node TEXT NOT NULL,
    role TEXT NOT NULL,
    pid INTEGER NOT NULL,
    version TEXT NOT NULL,
    digest INTEGER NOT NULL,
    lease_seconds DOUBLE PRECISION NOT NULL,
    started_at DOUBLE PRECISION NOT NULL,
    renewed_at DOUBLE PRECISION NOT NULL,
    ended_at DOUBLE PRECISION,
    ending TEXT
);

-- What each node's config names, as JSON lists. Kept only where nodes share the database.
CREATE TABLE listings (owner TEXT PRIMARY KEY, jobs TEXT NOT NULL, channels TEXT NOT NULL);

CREATE TABLE jobs (
    name TEXT PRIMARY KEY,
    schedule TEXT NOT NULL,
    timezone TEXT NOT NULL,
    digest INTEGER NOT NULL,
    active INTEGER NOT NULL,
    wrapped INTEGER NOT NULL,
    cursor DOUBLE PRECISION NOT NULL,
    era INTEGER NOT NULL,
    wake_at DOUBLE PRECISION,
    updated_at DOUBLE PRECISION NOT NULL,
    owed_since DOUBLE PRECISION,
    awaited DOUBLE PRECISION,
    failures INTEGER NOT NULL,
    records INTEGER NOT NULL,
    recent TEXT NOT NULL,
    durations TEXT NOT NULL,
    last_run_at DOUBLE PRECISION,
    last_duration DOUBLE PRECISION,
    last_success_at DOUBLE PRECISION,
    last_success_digest INTEGER,
    recovered_at DOUBLE PRECISION,
    incident TEXT,
    pause TEXT,
    boots TEXT
);

CREATE TABLE runs (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    job TEXT NOT NULL,
    "trigger" TEXT NOT NULL,
    scheduled_at DOUBLE PRECISION NOT NULL,
    last_slot DOUBLE PRECISION NOT NULL,
    era INTEGER NOT NULL,
    state TEXT NOT NULL,
    slots INTEGER NOT NULL,
    reason TEXT,
    node TEXT,
    owner TEXT,
    attempt INTEGER NOT NULL,
    due_at DOUBLE PRECISION,
    budget_from DOUBLE PRECISION,
    started_at DOUBLE PRECISION,
    finished_at DOUBLE PRECISION,
    lock TEXT,
    ticket INTEGER,
    process TEXT,
    cancelled_by TEXT,
    warned INTEGER NOT NULL,
    open INTEGER NOT NULL,
    failure TEXT
);
-- The slot comes first, so that a burst appends to this index instead of touching all of it.
CREATE UNIQUE INDEX runs_once ON runs (scheduled_at, job, era) WHERE "trigger" = 'schedule';
CREATE INDEX runs_of_job ON runs (job, seq);
CREATE INDEX runs_open ON runs (job) WHERE open = 1;
CREATE INDEX runs_at_lock ON runs (lock, ticket) WHERE lock IS NOT NULL;
CREATE INDEX runs_failed ON runs (seq) WHERE state = 'failed';
CREATE INDEX runs_failed_of_job ON runs (job, seq) WHERE state = 'failed';

CREATE TABLE attempts (
    run INTEGER NOT NULL,
    number INTEGER NOT NULL,
    outcome TEXT NOT NULL,
    exit_code INTEGER,
    status INTEGER,
    signal INTEGER,
    detail TEXT,
    retry_after DOUBLE PRECISION,
    started_at DOUBLE PRECISION NOT NULL,
    finished_at DOUBLE PRECISION NOT NULL,
    duration DOUBLE PRECISION NOT NULL,
    node TEXT NOT NULL,
    output BYTEA NOT NULL,
    PRIMARY KEY (run, number)
);

CREATE TABLE alerts (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    event TEXT NOT NULL,
    job TEXT,
    node TEXT NOT NULL,
    title TEXT NOT NULL,
    cause TEXT NOT NULL,
    raised_at DOUBLE PRECISION NOT NULL,
    incident TEXT,
    run_id TEXT,
    link TEXT,
    text TEXT NOT NULL,
    output TEXT NOT NULL
);
CREATE INDEX alerts_of_job ON alerts (job, seq);

-- The outbox. state is waiting, sent or dropped; aside_until is set while a refused message steps aside.
CREATE TABLE deliveries (
    alert INTEGER NOT NULL,
    channel TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'waiting',
    aside_until DOUBLE PRECISION,
    settled_at DOUBLE PRECISION,
    note TEXT,
    PRIMARY KEY (alert, channel)
);
CREATE INDEX deliveries_waiting ON deliveries (channel, alert) WHERE state = 'waiting';

-- One process at a time sends on a channel, which keeps the order and the pace.
CREATE TABLE channels (
    name TEXT PRIMARY KEY,
    owner TEXT,
    held_until DOUBLE PRECISION NOT NULL DEFAULT 0,
    rested_at DOUBLE PRECISION NOT NULL DEFAULT 0,
    error TEXT
);

-- The last `seq` that each table has given out, so that none is given again after its row is deleted.
-- PostgreSQL has sequences for this, and does not keep these rows up to date.
CREATE TABLE sequences (name TEXT PRIMARY KEY, last INTEGER NOT NULL);
INSERT INTO sequences SELECT 'runs', coalesce(max(seq), 0) FROM runs;
INSERT INTO sequences SELECT 'alerts', coalesce(max(seq), 0) FROM alerts;
INSERT INTO sequences SELECT 'parent_news', coalesce(max(seq), 0) FROM parent_news;

-- The columns are explained in core/model.
ALTER TABLE runs ADD COLUMN forced INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN request_key TEXT;
ALTER TABLE runs ADD COLUMN "by" TEXT;
ALTER TABLE runs ADD COLUMN owes_cleanup INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN could_harm_twice INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN allowed_at DOUBLE PRECISION;
ALTER TABLE runs ADD COLUMN asleep DOUBLE PRECISION NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN step TEXT;
ALTER TABLE runs ADD COLUMN wait TEXT;
ALTER TABLE runs ADD COLUMN params TEXT;
ALTER TABLE runs ADD COLUMN chosen TEXT;
ALTER TABLE runs ADD COLUMN timezone TEXT;
ALTER TABLE attempts ADD COLUMN warning INTEGER NOT NULL DEFAULT 0;
ALTER TABLE attempts ADD COLUMN files TEXT;
ALTER TABLE attempts ADD COLUMN cleanup TEXT;
CREATE INDEX runs_by_request ON runs (job, request_key) WHERE request_key IS NOT NULL;
-- runs_once has the scheduled ones.
CREATE INDEX runs_by_slot ON runs (job, scheduled_at) WHERE "trigger" <> 'schedule';
ALTER TABLE totals ADD COLUMN warned INTEGER NOT NULL DEFAULT 0;
ALTER TABLE parent_news ADD COLUMN forced INTEGER NOT NULL DEFAULT 0;
ALTER TABLE parent_news ADD COLUMN chosen TEXT;
ALTER TABLE jobs ADD COLUMN debt TEXT;
ALTER TABLE jobs ADD COLUMN done_slot DOUBLE PRECISION;
ALTER TABLE jobs ADD COLUMN notify TEXT;
ALTER TABLE jobs ADD COLUMN quiet_during TEXT;
ALTER TABLE jobs ADD COLUMN skip_during TEXT;
ALTER TABLE jobs ADD COLUMN windows TEXT;
ALTER TABLE jobs ADD COLUMN former_parent TEXT;
ALTER TABLE jobs ADD COLUMN warning INTEGER;
ALTER TABLE jobs ADD COLUMN undone TEXT;
ALTER TABLE jobs ADD COLUMN skips TEXT;
ALTER TABLE jobs ADD COLUMN unfinished TEXT;
ALTER TABLE jobs ADD COLUMN left_cleanups TEXT;
ALTER TABLE jobs ADD COLUMN file_sizes TEXT;
ALTER TABLE jobs ADD COLUMN done_ahead TEXT;
ALTER TABLE jobs ADD COLUMN failed_params TEXT;
ALTER TABLE jobs ADD COLUMN age_from DOUBLE PRECISION;
ALTER TABLE jobs ADD COLUMN age_paused DOUBLE PRECISION NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN work_digest INTEGER NOT NULL DEFAULT 0;
-- Without the + 0, PostgreSQL walks back through all jobs' runs, for each job that has none to find.
UPDATE jobs SET age_from = last_success_at, done_slot = (
    SELECT scheduled_at FROM runs
    WHERE job = jobs.name AND state = 'succeeded' AND "trigger" IN ('schedule', 'after', 'retry', 'ping') AND rerun = 0
    AND era = jobs.era ORDER BY seq + 0 DESC LIMIT 1
);
CREATE INDEX jobs_wrapped ON jobs (name) WHERE wrapped = 1;
-- `retry` now also mends a slot that was missed, cancelled or held back.
UPDATE jobs SET (failed_slot, failed_key) = (
    SELECT last_slot, coalesce("key", id) FROM runs
    WHERE job = jobs.name AND "trigger" IN ('schedule', 'after', 'retry') AND rerun = 0
    AND (state IN ('missed', 'cancelled') OR (state = 'skipped' AND "trigger" = 'after'))
    AND seq = (SELECT max(seq + 0) FROM runs WHERE job = jobs.name) AND last_slot >= jobs.cursor
) WHERE failed_slot IS NULL;
-- `needs` must not take an older success for a slot that was missed, or that a pause or a window has skipped.
UPDATE jobs SET undone = (
    SELECT '{"result":"' || state || '","standing":"' || CASE state WHEN 'missed' THEN 'owed' ELSE 'excused' END
        || '","slot":' || last_slot || ',"reason":' || reason || '}'
    FROM runs WHERE job = jobs.name AND era = jobs.era AND last_slot > jobs.done_slot
    AND (state = 'missed' OR (state = 'skipped' AND (reason LIKE '{"code":"Paused"%' OR reason LIKE '{"code":"InWindow"%')))
    AND seq + 0 = (SELECT max(seq + 0) FROM runs WHERE job = jobs.name AND "trigger" IN ('schedule', 'after'))
) WHERE failed_key IS NULL;

-- The digests of earlier releases cover secrets. Those of scheduled jobs are left to core/rules/definitions.py.
UPDATE owners SET digest = 0;
UPDATE jobs SET digest = 0, last_success_digest = NULL WHERE active = 0 OR wrapped = 1;
UPDATE jobs SET last_success_digest = NULL WHERE last_success_digest <> digest;

CREATE TABLE lost_slots (
    job TEXT NOT NULL,
    slots INTEGER NOT NULL,
    first DOUBLE PRECISION NOT NULL,
    last DOUBLE PRECISION NOT NULL,
    notify TEXT NOT NULL,
    noted_at DOUBLE PRECISION NOT NULL,
    due_at DOUBLE PRECISION NOT NULL,
    reason TEXT,
    PRIMARY KEY (job, first, noted_at)
);

-- Channels, heartbeats and ping URLs whose latest try failed. The columns are explained in store/endpoints.py.
CREATE TABLE failing_endpoints (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    place TEXT NOT NULL,
    job TEXT,
    keeper TEXT NOT NULL,
    error TEXT NOT NULL,
    since DOUBLE PRECISION NOT NULL,
    last_at DOUBLE PRECISION NOT NULL,
    told INTEGER NOT NULL,
    url_digest TEXT NOT NULL
);

-- Each name that a job has had, in the order of the renames. The columns are explained in core/model/names.py.
CREATE TABLE renames (number INTEGER PRIMARY KEY, former TEXT NOT NULL, job TEXT NOT NULL, seed TEXT NOT NULL);
CREATE INDEX renames_of_former ON renames (former, number);

ALTER TABLE alerts ADD COLUMN facts TEXT;
ALTER TABLE alerts ADD COLUMN alert_group TEXT;
-- A delivery waits for its group until digest_at. Once it may go, digest is the first alert of its message.
ALTER TABLE deliveries ADD COLUMN digest_at DOUBLE PRECISION;
ALTER TABLE deliveries ADD COLUMN digest INTEGER;
-- The name that its channel had when it was last taken out to be sent.
ALTER TABLE deliveries ADD COLUMN claimed_as TEXT;

-- Whom each channel reaches. The columns are explained in store/receivers.py.
CREATE TABLE receivers (key_id TEXT NOT NULL, channel TEXT NOT NULL, digest TEXT NOT NULL, PRIMARY KEY (key_id, channel));

-- What a channel has lately been told of a group. The state is explained in core/policy/grouping.py.
CREATE TABLE alert_groups (
    channel TEXT NOT NULL,
    name TEXT NOT NULL,
    state TEXT NOT NULL,
    updated_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (channel, name)
);

-- The alerts about the daemon that have not had their end. The columns are explained in store/daemon_incidents.py.
CREATE TABLE daemon_incidents (
    topic TEXT PRIMARY KEY,
    id TEXT NOT NULL,
    since DOUBLE PRECISION NOT NULL,
    channels TEXT NOT NULL
);

-- Who did what. The columns are explained in store/actions.py.
CREATE TABLE actions (
    seq INTEGER PRIMARY KEY,
    at DOUBLE PRECISION NOT NULL,
    "by" TEXT NOT NULL,
    action TEXT NOT NULL,
    job TEXT,
    note TEXT,
    node TEXT,
    changes BYTEA
);
CREATE INDEX actions_of_job ON actions (job, seq);
INSERT INTO sequences VALUES ('actions', 0);

-- What a job's attempts on a node have run with, from since on. The facts are explained in core/model/fingerprints.py.
CREATE TABLE fingerprints (
    job TEXT NOT NULL,
    node TEXT NOT NULL,
    since DOUBLE PRECISION NOT NULL,
    facts TEXT NOT NULL,
    PRIMARY KEY (job, node, since)
);

-- The sums of the report's usual periods. They are explained in store/period_totals.py.
CREATE TABLE period_totals (
    today INTEGER NOT NULL,
    first INTEGER NOT NULL,
    job TEXT NOT NULL,
    era INTEGER NOT NULL,
    figures TEXT NOT NULL,
    PRIMARY KEY (today, first, job)
);
CREATE INDEX totals_from_records ON totals (era, day) WHERE era = -1;

-- Each process's last commit, and how far its node's have got. See store/lineage.py. The table `commits` stays as it
-- was, since a call of 2.0.0's `wrap` may outlast the upgrade, and could not store its result otherwise.
CREATE TABLE last_commits (owner TEXT PRIMARY KEY, event TEXT NOT NULL, line TEXT, position INTEGER);
CREATE INDEX last_commits_of_line ON last_commits (line);

-- Up to where a restore is repaired.
ALTER TABLE lineage ADD COLUMN repaired_to INTEGER NOT NULL DEFAULT 0;
-- The `seq` of the last run that the latest restored copy had.
ALTER TABLE lineage ADD COLUMN last_restored_run INTEGER NOT NULL DEFAULT 0;

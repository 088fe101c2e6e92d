-- The last `seq` that each table has given out, so that none is given again after its row is deleted.
-- PostgreSQL has sequences for this, and does not keep these rows up to date.
CREATE TABLE sequences (name TEXT PRIMARY KEY, last INTEGER NOT NULL);
INSERT INTO sequences SELECT 'runs', coalesce(max(seq), 0) FROM runs;
INSERT INTO sequences SELECT 'alerts', coalesce(max(seq), 0) FROM alerts;
INSERT INTO sequences SELECT 'parent_news', coalesce(max(seq), 0) FROM parent_news;

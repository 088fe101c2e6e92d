-- The columns are explained in core/records.py.
ALTER TABLE attempts ADD COLUMN redirected_to TEXT;
ALTER TABLE runs ADD COLUMN "key" TEXT;

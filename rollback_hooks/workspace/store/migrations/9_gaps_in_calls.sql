-- The agent's process, where it could be found, and the last checkpoint at which the call was known to run.
ALTER TABLE calls ADD COLUMN agent_process TEXT;
ALTER TABLE calls ADD COLUMN last_seen INTEGER;

-- Whether the tool may have run before the checkpoint `before`, and whether it may have run after `after`.
ALTER TABLE calls ADD COLUMN missed_start INTEGER NOT NULL DEFAULT 0;
ALTER TABLE calls ADD COLUMN missed_end INTEGER NOT NULL DEFAULT 0;
UPDATE calls SET missed_start = 1 WHERE before IS NULL;

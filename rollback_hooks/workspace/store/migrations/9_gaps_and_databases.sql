-- The agent's process, where it could be found, and the last checkpoint at which the call was known to run.
ALTER TABLE calls ADD COLUMN agent_process TEXT;
ALTER TABLE calls ADD COLUMN last_seen INTEGER;

-- Whether the tool may have run before the checkpoint `before`, and whether it may have run after `after`.
ALTER TABLE calls ADD COLUMN missed_start INTEGER NOT NULL DEFAULT 0;
ALTER TABLE calls ADD COLUMN missed_end INTEGER NOT NULL DEFAULT 0;
UPDATE calls SET missed_start = 1 WHERE before IS NULL;

-- An edit that format 1 recorded has no touches, so each path that it named becomes one. With two paths, json_extract
-- returns `["PATH",null]` with the escapes intact. Decoding them would damage a name that is not UTF-8.
UPDATE calls SET touches = (
    SELECT '[' || group_concat('["/' || substr(pair, 3, length(pair) - 8) || ', "edit", "all", "*", null]', ', ') || ']'
    FROM (SELECT json_extract(calls.paths, fullkey, '$.none') AS pair FROM json_each(calls.paths))
)
WHERE touches = '[]' AND paths != '[]' AND owns = paths;

-- Format 1 did not store when an agent's last event arrived, so the start of its last call stands in for that.
INSERT OR IGNORE INTO meta (key, value)
SELECT 'last event of ' || agent || CASE WHEN length(root) THEN ' ' || lower(hex(root)) ELSE '' END, max(started)
FROM calls GROUP BY agent, root;

-- What the checkpoints do not hold of a project's databases. databases.py explains the columns.
CREATE TABLE seen_databases (
    key BLOB PRIMARY KEY, version TEXT NOT NULL, tables BLOB NOT NULL, copy BLOB, tables_of_copy BLOB,
    at INTEGER NOT NULL
);
CREATE TABLE database_changes (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, name BLOB NOT NULL, checkpoint INTEGER NOT NULL, call INTEGER,
    restore INTEGER, before BLOB, copy BLOB, after BLOB, target BLOB, is_certain INTEGER NOT NULL DEFAULT 1,
    is_judged INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX database_changes_by_call ON database_changes (call);
CREATE INDEX database_changes_without_an_end ON database_changes (seq) WHERE after IS NULL;
CREATE INDEX database_changes_not_judged ON database_changes (seq)
WHERE NOT is_judged AND call IS NOT NULL AND before != after;

-- The stamps of the home folder before a call that has not ended.
ALTER TABLE calls ADD COLUMN home BLOB;
CREATE INDEX calls_with_stamps_of_home ON calls (root, agent, session_id) WHERE home IS NOT NULL;

-- Whether the host's own rewind has dropped the turn from its conversation.
ALTER TABLE turns ADD COLUMN rewound INTEGER NOT NULL DEFAULT 0;

-- A session is asked for a pending entry only if it has this notice, which a rollback now leaves for those at fault.
INSERT OR IGNORE INTO notices (agent, session_id, subject, at, count)
SELECT DISTINCT calls.agent, calls.session_id, 'entry ' || regression || ' due', restores.at, 1
FROM restores, json_each(coalesce(json_extract(details, '$.at_fault'), json_extract(details, '$.calls'))) AS blamed
JOIN calls ON calls.seq = blamed.value
WHERE regression IS NOT NULL;

-- A session is known by its agent and its id together. Format 1 knew only the id, so what it had noted for an id
-- now counts for each agent that has used that id.
CREATE VIEW known_sessions AS SELECT agent, session_id FROM calls UNION SELECT agent, session_id FROM turns;

ALTER TABLE notices RENAME TO old_notices;
CREATE TABLE notices (
    agent TEXT NOT NULL,
    session_id TEXT NOT NULL,
    subject TEXT NOT NULL,
    at INTEGER NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (agent, session_id, subject)
) WITHOUT ROWID;
INSERT INTO notices (agent, session_id, subject, at, count)
SELECT agent, session_id, subject, at, count FROM old_notices JOIN known_sessions ON scope = session_id;
-- The reminders of a pending entry are counted across all sessions.
INSERT OR IGNORE INTO notices (agent, session_id, subject, at, count)
SELECT '', '', scope || ' ' || subject, at, count FROM old_notices WHERE scope LIKE 'entry %';
DROP TABLE old_notices;

ALTER TABLE mail RENAME TO old_mail;
CREATE TABLE mail (agent TEXT NOT NULL, session_id TEXT NOT NULL, at INTEGER NOT NULL, text TEXT NOT NULL);
INSERT INTO mail (agent, session_id, at, text)
SELECT agent, session_id, at, text FROM old_mail JOIN known_sessions USING (session_id) ORDER BY old_mail.rowid;
DROP TABLE old_mail;

DROP VIEW known_sessions;

-- A program that uses the library may name a tool without recording a call.
ALTER TABLE checkpoints ADD COLUMN tool_name TEXT;

-- The workspace paths that `install` has written for a host.
CREATE TABLE wiring (path BLOB PRIMARY KEY) WITHOUT ROWID;

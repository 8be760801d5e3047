-- A repository's linked worktrees share its store. `root` is a worktree's path, relative to the workspace that owns
-- the store if it lies in there. It is empty for that workspace itself.
ALTER TABLE checkpoints ADD COLUMN root BLOB NOT NULL DEFAULT x'';
ALTER TABLE turns ADD COLUMN root BLOB NOT NULL DEFAULT x'';
ALTER TABLE calls ADD COLUMN root BLOB NOT NULL DEFAULT x'';
ALTER TABLE restores ADD COLUMN root BLOB NOT NULL DEFAULT x'';
ALTER TABLE operations ADD COLUMN root BLOB NOT NULL DEFAULT x'';
CREATE INDEX checkpoints_by_root ON checkpoints (root, seq);

-- As JSON: the only paths whose changes are the call's, and the other roots in which the call is recorded.
ALTER TABLE calls ADD COLUMN owns TEXT NOT NULL DEFAULT 'null';
ALTER TABLE calls ADD COLUMN other_roots TEXT NOT NULL DEFAULT '[]';
UPDATE calls SET owns = paths WHERE paths != '[]';

ALTER TABLE own_files RENAME TO old_own_files;
CREATE TABLE own_files (
    root BLOB NOT NULL,
    path BLOB NOT NULL,
    checkpoint INTEGER NOT NULL,
    mode INTEGER NOT NULL,
    size INTEGER NOT NULL,
    digest BLOB NOT NULL,
    PRIMARY KEY (root, path)
);
INSERT INTO own_files (root, path, checkpoint, mode, size, digest)
SELECT x'', path, checkpoint, mode, size, digest FROM old_own_files;
DROP TABLE old_own_files;

ALTER TABLE regressions RENAME TO old_regressions;
CREATE TABLE regressions (root BLOB NOT NULL, key TEXT NOT NULL, entry TEXT NOT NULL, PRIMARY KEY (root, key));
INSERT INTO regressions (root, key, entry) SELECT x'', key, entry FROM old_regressions ORDER BY rowid;
DROP TABLE old_regressions;

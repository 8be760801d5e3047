-- docs/storage.md explains these tables. Times are nanoseconds since 1970.
CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;

CREATE TABLE objects (
    digest BLOB NOT NULL UNIQUE,
    size INTEGER NOT NULL,
    chunked INTEGER NOT NULL,
    data BLOB NOT NULL
);

CREATE INDEX objects_in_chunks ON objects (digest) WHERE chunked;

CREATE TABLE checkpoints (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    at INTEGER NOT NULL,
    tree BLOB NOT NULL,
    base BLOB,
    notes BLOB NOT NULL,
    git BLOB,
    parent INTEGER,
    source TEXT NOT NULL,
    phase TEXT,
    label TEXT,
    agent TEXT,
    session_id TEXT,
    turn_id TEXT,
    call INTEGER,
    branch TEXT,
    head TEXT,
    added INTEGER NOT NULL,
    modified INTEGER NOT NULL,
    deleted INTEGER NOT NULL,
    paths TEXT NOT NULL,
    pin TEXT,
    good INTEGER NOT NULL DEFAULT 0,
    committed INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE labels (seq INTEGER PRIMARY KEY, name TEXT NOT NULL, checkpoint INTEGER NOT NULL);

CREATE TABLE turns (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    agent TEXT NOT NULL,
    session_id TEXT NOT NULL,
    turn_id TEXT NOT NULL,
    prompt TEXT,
    started INTEGER NOT NULL,
    ended INTEGER
);
CREATE INDEX turns_by_session ON turns (session_id, seq);
CREATE INDEX turns_under_way ON turns (seq) WHERE ended IS NULL;

CREATE TABLE calls (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    agent TEXT NOT NULL,
    session_id TEXT NOT NULL,
    turn_id TEXT,
    call_id TEXT NOT NULL,
    subagent TEXT,
    tool_name TEXT NOT NULL,
    command TEXT,
    paths TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    action TEXT,
    status TEXT NOT NULL,
    task TEXT,
    waited INTEGER NOT NULL DEFAULT 0,
    started INTEGER NOT NULL,
    ended INTEGER,
    before INTEGER,
    after INTEGER
);
CREATE INDEX calls_by_after ON calls (after);
CREATE INDEX calls_by_id ON calls (call_id);
CREATE INDEX calls_under_way ON calls (seq) WHERE status IN ('open', 'background');

CREATE TABLE operations (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL,
    type TEXT NOT NULL,
    at INTEGER NOT NULL,
    checkpoint_id TEXT,
    details TEXT NOT NULL
);

CREATE TABLE restores (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    op_id TEXT NOT NULL,
    at INTEGER NOT NULL,
    kind TEXT NOT NULL,
    stage TEXT NOT NULL,
    safety INTEGER NOT NULL,
    before BLOB NOT NULL,
    after BLOB NOT NULL,
    place_before INTEGER,
    place_after INTEGER,
    redone INTEGER NOT NULL DEFAULT 0,
    regression TEXT,
    git_before BLOB,
    git_after BLOB,
    details TEXT NOT NULL
);
CREATE INDEX restores_unfinished ON restores (seq) WHERE stage != 'done';

CREATE TABLE own_files (
    path BLOB PRIMARY KEY,
    checkpoint INTEGER NOT NULL,
    mode INTEGER NOT NULL,
    size INTEGER NOT NULL,
    digest BLOB NOT NULL
);

CREATE TABLE regressions (key TEXT PRIMARY KEY, entry TEXT NOT NULL);

CREATE TABLE mistakes (
    action TEXT NOT NULL,
    regression TEXT NOT NULL,
    restore INTEGER NOT NULL,
    stops INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (action, restore)
) WITHOUT ROWID;

CREATE TABLE notices (
    scope TEXT NOT NULL,
    subject TEXT NOT NULL,
    at INTEGER NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (scope, subject)
) WITHOUT ROWID;

CREATE TABLE mail (session_id TEXT NOT NULL, at INTEGER NOT NULL, text TEXT NOT NULL);

CREATE TABLE stat_cache (folder BLOB NOT NULL UNIQUE, data BLOB NOT NULL);

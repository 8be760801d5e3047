CREATE TABLE busy_copies (
    root BLOB NOT NULL,
    path BLOB NOT NULL,
    next_at INTEGER NOT NULL,
    epoch INTEGER,
    key BLOB NOT NULL,
    record BLOB,
    traits INTEGER NOT NULL,
    PRIMARY KEY (root, path)
);

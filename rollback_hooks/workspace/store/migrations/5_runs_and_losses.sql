-- As JSON: each program in a call's command that does more than look.
ALTER TABLE calls ADD COLUMN runs TEXT NOT NULL DEFAULT '[]';

-- As JSON: what the call destroyed that git cannot give back, if anything.
ALTER TABLE calls ADD COLUMN loss TEXT;

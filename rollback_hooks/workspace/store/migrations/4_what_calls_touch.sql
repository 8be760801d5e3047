-- As JSON: what a call visibly does in its root.
ALTER TABLE calls ADD COLUMN touches TEXT NOT NULL DEFAULT '[]';

-- What was not captured when the call began. Its checkpoint cannot tell, since one may stand for several moments.
ALTER TABLE calls ADD COLUMN notes_before BLOB;

-- As JSON: the paths of that kind which the call names, and once it has ended, those that it removed or overwrote.
ALTER TABLE calls ADD COLUMN uncaptured TEXT NOT NULL DEFAULT '[]';

CREATE INDEX calls_by_end ON calls (ended);
CREATE INDEX calls_by_turn ON calls (turn_id);

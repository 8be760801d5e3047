-- The id of the checkpoint, among the loose files', that has OpenClaw's config as it was at this one.
ALTER TABLE checkpoints ADD COLUMN config_checkpoint TEXT;

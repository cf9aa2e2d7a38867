
-- Replay over TDS

ALTER TABLE ddlrepl.replay_log ADD COLUMN route text;

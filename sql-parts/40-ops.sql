
-- Approval

ALTER TABLE ddlrepl.decisions ADD COLUMN approved boolean NOT NULL DEFAULT false;
COMMENT ON TABLE ddlrepl.decisions IS 'events to skip, override or approve';

CREATE FUNCTION ddlrepl.approve(event_id bigint, origin text DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_approve';


-- Pending detaches

CREATE FUNCTION ddlrepl.refuse_pending_detach()
RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_refuse_pending_detach';

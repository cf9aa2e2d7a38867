
-- Rows that are sent again

CREATE FUNCTION ddlrepl.resync("table" regclass)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_resync';

CREATE FUNCTION ddlrepl.receive_row() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'ddlrepl_receive_row';
REVOKE ALL ON FUNCTION ddlrepl.receive_row FROM PUBLIC;

CREATE FUNCTION ddlrepl.explain(sql text)
RETURNS TABLE (statement text, command_tag text, outcome text, publications text[], resent_tables text[],
               resent_bytes bigint, reason text)
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'ddlrepl_explain';

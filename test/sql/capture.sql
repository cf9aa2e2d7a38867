-- What the publisher writes into ddl_events.
CREATE ROLE regress_ddlrepl_author;
CREATE EXTENSION ddlrepl;
CREATE PUBLICATION app FOR ALL TABLES;
SELECT ddlrepl.publish('app');

CREATE SCHEMA shop AUTHORIZATION regress_ddlrepl_author;
SET ROLE regress_ddlrepl_author;
SET search_path = shop, public;
CREATE TABLE item (id int PRIMARY KEY) \; INSERT INTO item VALUES (1) \; ALTER TABLE item ADD name text;
DO $$ BEGIN EXECUTE 'CREATE INDEX by_name ON item (name)'; END $$;
CREATE INDEX CONCURRENTLY by_both ON item (id, name);
CREATE TABLE copy AS TABLE item;
ALTER TABLE item ADD luck float8 DEFAULT random();

-- None of these makes an event.
CREATE TEMP TABLE scratch (n int);
BEGIN;
DROP TABLE item;
ROLLBACK;
DROP TABLE IF EXISTS absent;
RESET ROLE;
SET ddlrepl.capture = off;
CREATE TABLE mine ();
RESET ddlrepl.capture;

SELECT command_tag, ddl_text, search_path, nullif(role_name, current_user) AS other_role, dialect
FROM ddlrepl.ddl_events WHERE command_tag <> 'DDLREPL' ORDER BY id;
SELECT ddl_text, context -> 'steps' -> 0 ->> 'sql' AS replayed
FROM ddlrepl.ddl_events WHERE context ? 'steps' ORDER BY id;

-- ddlrepl's own tables keep their names and columns.
ALTER TABLE ddlrepl.ddl_events RENAME TO events;
ALTER TABLE ddlrepl.ddl_events DROP dialect;

SELECT ddlrepl.prune('1 day') AS old, ddlrepl.prune('0') AS all;
DROP PUBLICATION app;
DROP EXTENSION ddlrepl;
DROP TABLE item, copy, mine, scratch;
DROP SCHEMA shop;
DROP ROLE regress_ddlrepl_author;

-- Mistakes in setting up get an error with a hint.
CREATE ROLE regress_ddlrepl_author;
CREATE EXTENSION ddlrepl;
CREATE PUBLICATION everything FOR ALL TABLES;
CREATE PUBLICATION no_inserts WITH (publish = 'update');
CREATE PUBLICATION "some";

SELECT ddlrepl.publish('absent');
\echo :SQLSTATE
SELECT ddlrepl.publish(NULL);
SELECT ddlrepl.publish('no_inserts');
SELECT ddlrepl.publish('everything', schemas => '{public}');
SELECT ddlrepl.publish('some', schemas => '{pg_catalog}');
SELECT ddlrepl.publish('some', schemas => '{NULL}');
SELECT ddlrepl.unpublish('everything');
SELECT ddlrepl.sync_sequences();
SELECT ddlrepl.skip(1);
SELECT ddlrepl.override(1, NULL);
SELECT ddlrepl.prune('-1 day');

-- Only a superuser sets up, and only ddlrepl's owner reads or writes events.
SELECT ddlrepl.publish('everything');
SET ROLE regress_ddlrepl_author;
SELECT ddlrepl.publish('some');
\echo :SQLSTATE
SELECT ddlrepl.unpublish('everything');
SELECT ddlrepl.prune('0');
SET ddlrepl.capture = off;
TABLE ddlrepl.ddl_events;
DELETE FROM ddlrepl.publications;
RESET ROLE;

-- The bridge joins a publication of some tables, and leaves it again.
SET client_min_messages = warning;  -- Without preloading there is a notice.
SELECT ddlrepl.publish('some', schemas => '{public}', roles => true, share_events => true);
SELECT tablename FROM pg_publication_tables WHERE pubname = 'some';
SELECT kind, name, state FROM ddlrepl.status ORDER BY name;
SELECT ddlrepl.unpublish('some');
SELECT tablename FROM pg_publication_tables WHERE pubname = 'some';

DROP PUBLICATION everything, no_inserts, "some";
SELECT publication, schemas, roles, translate FROM ddlrepl.publications;
DROP EXTENSION ddlrepl;
DROP ROLE regress_ddlrepl_author;

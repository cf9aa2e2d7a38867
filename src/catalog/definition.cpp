#include "catalog/definition.hpp"

#include "pg/sql.hpp"

namespace ddlrepl::catalog {
namespace {

const std::string kPrelude = R"(
WITH t AS (SELECT c.*, c.oid::regclass::text AS name FROM pg_class c WHERE c.oid = $1::oid),
a AS (
  SELECT a.*, pg_get_expr(d.adbin, d.adrelid) AS expression, y.typcollation, y.typstorage
  FROM pg_attribute a JOIN pg_type y ON y.oid = a.atttypid
  LEFT JOIN pg_attrdef d ON (d.adrelid, d.adnum) = (a.attrelid, a.attnum)
  WHERE a.attrelid = $1::oid AND a.attnum > 0 AND NOT a.attisdropped),
owned AS (
  SELECT d.refobjsubid AS attnum, d.deptype, s.seqrelid::regclass::text AS name, format_type(s.seqtypid, NULL) AS type,
         format('START %s INCREMENT %s MINVALUE %s MAXVALUE %s CACHE %s%s', s.seqstart, s.seqincrement, s.seqmin,
                s.seqmax, s.seqcache, CASE WHEN s.seqcycle THEN ' CYCLE' END) AS options,
         (SELECT 'UNLOGGED ' FROM pg_class WHERE oid = s.seqrelid AND relpersistence = 'u') AS persistence
  FROM pg_depend d JOIN pg_sequence s ON s.seqrelid = d.objid
  WHERE d.classid = 'pg_class'::regclass AND d.refclassid = 'pg_class'::regclass AND d.refobjid = $1::oid)
SELECT sql FROM t, LATERAL ()";

const std::string kOrder = R"() AS step (rank, sql) WHERE sql IS NOT NULL ORDER BY rank, sql COLLATE "C")";

// An array of name=value as a list in SQL, or null. pg_attver is a version stamp that each server sets for itself.
std::string options(const std::string& array, const std::string& pattern = "%I = %L") {
  return "(SELECT string_agg(format('" + pattern + "', option_name, option_value), ', ') FROM pg_options_to_table(" +
         array + ") WHERE option_name <> 'pg_attver')";
}

const std::string kTable = R"(
SELECT 1, format('CREATE %sSEQUENCE %s AS %s %s', persistence, name, type, options) FROM owned WHERE deptype = 'a'
UNION ALL
SELECT 2, concat('CREATE ', CASE WHEN t.relkind = 'f' THEN 'FOREIGN ' WHEN t.relpersistence = 'u' THEN 'UNLOGGED ' END,
  'TABLE ', t.name, ' (',
  (SELECT string_agg(concat(quote_ident(attname), ' ', format_type(atttypid, atttypmod),
     ' COMPRESSION ' || CASE attcompression WHEN 'p' THEN 'pglz' WHEN 'l' THEN 'lz4' END,
     ' OPTIONS (' || )" + options("attfdwoptions", "%I %L") +
                           R"( || ')',
     CASE WHEN attcollation <> typcollation THEN ' COLLATE ' || attcollation::regcollation END,
     CASE attgenerated WHEN '' THEN ' DEFAULT ' || '(' || expression || ')'
       ELSE ' GENERATED ALWAYS AS (' || expression || CASE attgenerated WHEN 's' THEN ') STORED' ELSE ') VIRTUAL' END END,
     (SELECT format(' GENERATED %s AS IDENTITY (SEQUENCE NAME %s %s)',
                    CASE attidentity WHEN 'a' THEN 'ALWAYS' ELSE 'BY DEFAULT' END, name, options)
      FROM owned WHERE owned.attnum = a.attnum AND deptype = 'i'),
     CASE WHEN attnotnull THEN concat(
       (SELECT ' CONSTRAINT ' || quote_ident(conname) FROM pg_constraint
        WHERE conrelid = t.oid AND contype = 'n' AND conkey[1] = attnum
          AND conname <> format('%s_%s_not_null', t.relname, attname)), ' NOT NULL') END),
     ', ' ORDER BY attnum) FROM a), ')',
  ' PARTITION BY ' || pg_get_partkeydef(t.oid),
  (SELECT ' USING ' || quote_ident(amname) FROM pg_am WHERE oid = t.relam),
  ' WITH (' || )" + options("t.reloptions") +
                           R"( || ')',
  (SELECT ' TABLESPACE ' || quote_ident(spcname) FROM pg_tablespace WHERE oid = t.reltablespace),
  (SELECT concat(' SERVER ', quote_ident(srvname), ' OPTIONS (' || )" +
                           options("ftoptions", "%I %L") + R"( || ')')
   FROM pg_foreign_table JOIN pg_foreign_server s ON s.oid = ftserver WHERE ftrelid = t.oid))
UNION ALL
SELECT 3, 'ALTER TABLE ' || t.name || ' SET (' || )" +
                           options("reloptions", "toast.%I = %L") + R"( || ')'
FROM pg_class WHERE oid = t.reltoastrelid
UNION ALL
SELECT 3, format('ALTER SEQUENCE %s OWNED BY %s.%I', owned.name, t.name, attname)
FROM owned JOIN a USING (attnum) WHERE deptype = 'a'
UNION ALL
SELECT 3, format('ALTER TABLE %s ALTER COLUMN %I ', t.name, attname) || change FROM a, unnest(ARRAY[
  'SET STORAGE ' || CASE nullif(attstorage, typstorage)
    WHEN 'p' THEN 'PLAIN' WHEN 'e' THEN 'EXTERNAL' WHEN 'm' THEN 'MAIN' WHEN 'x' THEN 'EXTENDED' END,
  'SET STATISTICS ' || nullif(attstattarget, -1),
  'SET (' || )" + options("attoptions") +
                           R"( || ')']) AS change
UNION ALL
SELECT 4, format('ALTER TABLE %s ADD CONSTRAINT %I %s', t.name, conname, pg_get_constraintdef(oid))
FROM pg_constraint WHERE conrelid = t.oid AND contype IN ('c', 'p', 'u', 'x')
UNION ALL
SELECT 5, pg_get_indexdef(indexrelid) FROM pg_index
WHERE indrelid = t.oid AND (indisvalid OR t.relkind = 'p')
  AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = t.oid AND conindid = indexrelid AND contype <> 'f')
UNION ALL
SELECT 5, pg_get_statisticsobjdef(oid) FROM pg_statistic_ext WHERE stxrelid = t.oid
UNION ALL
SELECT 6, format('ALTER INDEX %s ', indexrelid::regclass) || change
FROM pg_index JOIN pg_class i ON i.oid = indexrelid, unnest(ARRAY[
  CASE i.relkind WHEN 'i' THEN 'SET (' || )" +
                           options("i.reloptions") + R"( || ')' END,
  (SELECT 'SET TABLESPACE ' || quote_ident(spcname) FROM pg_tablespace WHERE oid = i.reltablespace)]) AS change
WHERE indrelid = t.oid AND indisvalid
UNION ALL
SELECT 7, format('COMMENT ON %s %s IS %L', CASE type WHEN 'table constraint' THEN 'CONSTRAINT'
  WHEN 'statistics object' THEN 'STATISTICS' WHEN 'table column' THEN 'COLUMN' WHEN 'foreign table column' THEN 'COLUMN'
  ELSE upper(type) END, identity, description)
FROM (SELECT 'pg_class'::regclass, t.oid
      UNION ALL SELECT 'pg_class'::regclass, indexrelid FROM pg_index WHERE indrelid = t.oid AND indisvalid
      UNION ALL SELECT 'pg_constraint'::regclass, oid FROM pg_constraint WHERE conrelid = t.oid AND contype NOT IN ('f', 't')
      UNION ALL SELECT 'pg_statistic_ext'::regclass, oid FROM pg_statistic_ext WHERE stxrelid = t.oid
     ) AS object (classoid, objoid)
JOIN pg_description USING (classoid, objoid), pg_identify_object(classoid, objoid, objsubid)
)";

const std::string kForeignKeys = R"(
SELECT 1, format('ALTER TABLE %s ADD CONSTRAINT %I %s', t.name, conname, pg_get_constraintdef(oid))
FROM pg_constraint WHERE conrelid = t.oid AND contype = 'f' AND conparentid = 0
)";

const std::string kSurroundings = kForeignKeys + R"(
UNION ALL
SELECT 1, pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = t.oid AND NOT tgisinternal AND tgparentid = 0
UNION ALL
SELECT 1, pg_get_ruledef(oid) FROM pg_rewrite WHERE ev_class = t.oid
UNION ALL
SELECT 1, concat(format('CREATE POLICY %I ON %s AS %s FOR %s TO %s', policyname, t.name, permissive, cmd,
                        (SELECT string_agg(quote_ident(role), ', ') FROM unnest(roles) AS role)),
                 ' USING (' || qual || ')', ' WITH CHECK (' || with_check || ')')
FROM pg_policies WHERE tablename = t.relname AND schemaname = (SELECT nspname FROM pg_namespace WHERE oid = t.relnamespace)
UNION ALL
SELECT 2, format('ALTER TABLE %s %s TRIGGER %I', t.name,
                 CASE tgenabled WHEN 'D' THEN 'DISABLE' WHEN 'R' THEN 'ENABLE REPLICA' ELSE 'ENABLE ALWAYS' END, tgname)
FROM pg_trigger WHERE tgrelid = t.oid AND NOT tgisinternal AND tgparentid = 0 AND tgenabled <> 'O'
UNION ALL
SELECT 2, 'ALTER TABLE ' || t.name || change FROM unnest(ARRAY[
  CASE WHEN t.relrowsecurity THEN ' ENABLE ROW LEVEL SECURITY' END,
  CASE WHEN t.relforcerowsecurity THEN ' FORCE ROW LEVEL SECURITY' END,
  (SELECT ' CLUSTER ON ' || quote_ident(relname) FROM pg_index JOIN pg_class i ON i.oid = indexrelid
   WHERE indrelid = t.oid AND indisclustered),
  ' REPLICA IDENTITY ' || CASE t.relreplident WHEN 'n' THEN 'NOTHING' WHEN 'f' THEN 'FULL' WHEN 'i' THEN
    (SELECT 'USING INDEX ' || quote_ident(relname) FROM pg_index JOIN pg_class i ON i.oid = indexrelid
     WHERE indrelid = t.oid AND indisreplident) END]) AS change
UNION ALL
SELECT 3, format('ALTER TABLE %s OWNER TO %s', t.name, t.relowner::regrole)
UNION ALL
SELECT 4, format('GRANT %s%s ON %s TO %s%s', privilege_type, columns, t.name,
                 CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
                 CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)
FROM (SELECT '', t.relacl UNION ALL SELECT format(' (%I)', attname), attacl FROM a) AS granted (columns, acl),
     aclexplode(acl)
WHERE grantee <> t.relowner
)";

const std::string kParents = R"(
SELECT inhseqno, CASE WHEN t.relispartition
  THEN format('ALTER TABLE %s ATTACH PARTITION %s %s', inhparent::regclass, t.name, pg_get_expr(t.relpartbound, t.oid))
  ELSE format('ALTER TABLE %s INHERIT %s', t.name, inhparent::regclass) END
FROM pg_inherits WHERE inhrelid = t.oid
)";

core::Strings steps(const std::string& which, Oid table) {
  return pg::query_column(kPrelude + which + kOrder, {std::to_string(table)});
}

}  // namespace

core::Strings define_table(Oid table) { return steps(kTable, table); }

core::Strings define_surroundings(Oid table) { return steps(kSurroundings, table); }

core::Strings define_foreign_keys(Oid table) { return steps(kForeignKeys, table); }

core::Strings define_parents(Oid table) { return steps(kParents, table); }

}  // namespace ddlrepl::catalog

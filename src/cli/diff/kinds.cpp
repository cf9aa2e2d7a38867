#include "cli/diff/kinds.hpp"

namespace ddlrepl::cli::diff {
namespace {

// Pieces of SQL, in all of which the object's catalog has the alias `o`.
struct ObjectKind {
  std::string catalog;
  std::string properties;
  std::string condition = "true";
  std::string relation = "NULL";
  std::string needs = "NULL";
};

std::string relation_name(const std::string& oid) { return "nullif(" + oid + "::oid, 0)::regclass::text"; }

// An array as sorted text, without the options that a server stamps on its own objects.
std::string sorted(const std::string& array) {
  return "(SELECT string_agg(x, ', ' ORDER BY x COLLATE \"C\") FROM unnest(" + array +
         ") x WHERE x !~ '^(bbf_rel_create_date|pg_attver)=')";
}

std::string not_dependent(const std::string& catalog, const std::string& oid, char how) {
  return "NOT EXISTS (SELECT FROM pg_depend WHERE classid = '" + catalog + "'::regclass AND objid = " + oid +
         " AND objsubid = 0 AND deptype = '" + how + "')";
}

std::string comment(const std::string& catalog, const std::string& oid, const std::string& column) {
  return "(SELECT description FROM pg_description WHERE classoid = '" + catalog + "'::regclass AND objoid = " + oid +
         " AND objsubid = " + column + ") AS comment";
}

std::string mapped(const std::string& setting, const std::string& name) {
  return "coalesce(nullif(current_setting('" + setting + "', true), '')::jsonb ->> " + name + "::text, " + name + ")";
}

std::string role_name(const std::string& oid) { return mapped(kRoleNames, "pg_get_userbyid(" + oid + ")"); }

std::string owner(const std::string& column) { return role_name(column) + " AS owner"; }

// Two roles that are mapped to one name count as one.
std::string privileges(const std::string& acl, const std::string& owner_column, const ServerVersions& versions) {
  const std::string grants = "SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE quote_ident(" + role_name("grantee") +
                             ") END AS holder, nullif(" + role_name("grantor") + ", " + role_name(owner_column) +
                             ") AS giver, privilege_type, bool_or(is_grantable) AS passes_on "
                             "FROM aclexplode(nullif(" +
                             acl + ", '{}')) WHERE " +
                             (versions.oldest >= 17 ? "true" : "privilege_type <> 'MAINTAIN'") + " GROUP BY 1, 2, 3";
  return R"((SELECT string_agg(line, '; ' ORDER BY line COLLATE "C") FROM (
    SELECT holder || ': ' || string_agg(
             concat(privilege_type, CASE WHEN passes_on THEN ' WITH GRANT OPTION' END, ' BY ' || quote_ident(giver)),
             ', ' ORDER BY privilege_type, giver COLLATE "C") AS line
    FROM ()" +
         grants + ") grants GROUP BY holder) lines) AS privileges";
}

// The owner and privileges of a catalog whose columns are named xxxowner and xxxacl.
std::string access(const std::string& prefix, const std::string& acl_type, const ServerVersions& versions) {
  const std::string role = prefix + "owner";
  const std::string acl = "coalesce(" + prefix + "acl, acldefault((" + acl_type + ")::\"char\", " + role + "))";
  return owner(role) + ", " + privileges(acl, role, versions);
}

std::string storage() {
  return sorted("reloptions") + " AS options, (SELECT " + mapped(kTablespaceNames, "spcname") +
         " FROM pg_tablespace WHERE oid = reltablespace) AS tablespace";
}

std::vector<ObjectKind> relation_kinds(const ServerVersions& versions, bool tracks_suspended) {
  // A trigger that ddlrepl has suspended on a subscriber counts as ENABLE ALWAYS.
  const std::string enabled = !tracks_suspended ? "tgenabled" : R"(CASE WHEN tgenabled = 'O' AND EXISTS (
    SELECT FROM ddlrepl.suspended s WHERE s.kind = 'trigger' AND s.relation = tgrelid AND s.name = tgname::text)
    THEN 'A' ELSE tgenabled END)";
  const std::string index_flags =
      "nullif(indisclustered, false) AS clustered, nullif(indisreplident, false) AS identity";
  return {
      {.catalog = "pg_class",
       .properties = access("rel", "'r'", versions) + ", " + storage() + ", " +
                     sorted("(SELECT reloptions FROM pg_class WHERE oid = o.reltoastrelid)") + R"( AS "TOAST options",
         CASE relpersistence WHEN 'u' THEN 'unlogged' ELSE 'logged' END AS persistence,
         (SELECT amname FROM pg_am WHERE oid = relam) AS "access method",
         CASE relreplident WHEN 'd' THEN 'default' WHEN 'f' THEN 'full' WHEN 'i' THEN 'index' ELSE 'nothing' END
           AS "replica identity",
         relrowsecurity::text AS "row security", relforcerowsecurity::text AS "forced row security",
         nullif(reloftype, 0)::regtype AS "of type", pg_get_partkeydef(o.oid) AS "partition key",
         pg_get_expr(relpartbound, o.oid) AS "partition bound",
         (SELECT string_agg(inhparent::regclass::text, ', ' ORDER BY inhseqno) FROM pg_inherits WHERE inhrelid = o.oid)
           AS parents,
         (SELECT 'pending' FROM pg_inherits WHERE inhrelid = o.oid AND inhdetachpending) AS detach,
         (SELECT string_agg(quote_ident(attname), E'\n' ORDER BY attnum) FROM pg_attribute
          WHERE attrelid = o.oid AND attnum > 0 AND NOT attisdropped) AS "column order",
         CASE WHEN relkind IN ('v', 'm') THEN pg_get_viewdef(o.oid, true) END AS query,
         relispopulated::text AS populated,
         (SELECT concat_ws(' ', srvname, )" +
                     sorted("ftoptions") + R"() FROM pg_foreign_table JOIN pg_foreign_server s ON s.oid = ftserver
          WHERE ftrelid = o.oid) AS server)",
       .condition = "relkind IN ('r', 'p', 'v', 'm', 'f')",
       .relation = "o.oid"},
      {.catalog =
           "pg_class LEFT JOIN pg_sequence ON seqrelid = o.oid LEFT JOIN (SELECT objid, refobjid, refobjsubid FROM "
           "pg_depend WHERE classid = 'pg_class'::regclass AND refclassid = classid AND deptype IN ('a', 'i')) d ON "
           "objid = o.oid",
       .properties = access("rel", "'s'", versions) +
                     R"(, seqtypid::regtype AS type, seqstart AS start, seqincrement AS increment,
         seqmin AS minimum, seqmax AS maximum, seqcache AS cache, seqcycle::text AS cycle,
         (pg_identify_object('pg_class'::regclass, refobjid, refobjsubid)).identity AS "owned by")",
       .condition = "relkind = 'S'",
       .relation = "refobjid"},
      {.catalog = "pg_class JOIN pg_index ON indexrelid = o.oid",
       .properties = "pg_get_indexdef(o.oid, 0, true) AS definition, indisvalid::text AS valid, " + index_flags + ", " +
                     storage(),
       .condition = "(indisvalid OR relkind = 'I') AND " + not_dependent("pg_class", "o.oid", 'i'),
       .relation = "indrelid"},
      {.catalog = "pg_constraint LEFT JOIN pg_index ON indexrelid = conindid AND contype <> 'f' "
                  "LEFT JOIN (SELECT oid, reloptions, reltablespace FROM pg_class) c ON c.oid = indexrelid",
       .properties = "pg_get_constraintdef(o.oid, true) AS definition, " + index_flags + ", " + storage(),
       .condition = std::string("contype <> 't' AND NOT (contype = 'f' AND conparentid <> 0)") +
                    (versions.oldest >= 18 ? "" : " AND contype <> 'n'"),
       .relation = "conrelid",
       .needs = "confrelid"},
      {.catalog = "pg_trigger",
       .properties = "pg_get_triggerdef(o.oid, true) AS definition, " + enabled + " AS enabled",
       .condition = "(NOT tgisinternal OR (tgparentid <> 0 AND tgconstraint = 0)) AND tgname <> 'ddlrepl_suspend'",
       .relation = "tgrelid"},
      {.catalog = "pg_rewrite",
       .properties = "pg_get_ruledef(o.oid, true) AS definition, ev_enabled AS enabled",
       .condition = "rulename <> '_RETURN'",
       .relation = "ev_class"},
      {.catalog = "pg_policy",
       .properties = "polcmd AS command, polpermissive::text AS permissive, " +
                     sorted("ARRAY(SELECT DISTINCT CASE r WHEN 0 THEN 'PUBLIC' ELSE " + role_name("r") +
                            " END FROM unnest(polroles) r)") +
                     R"( AS roles, pg_get_expr(polqual, polrelid, true) AS using,
           pg_get_expr(polwithcheck, polrelid, true) AS "with check")",
       .condition = "true",
       .relation = "polrelid"},
      {.catalog = "pg_statistic_ext",
       .properties =
           owner("stxowner") + ", pg_get_statisticsobjdef(o.oid) AS definition, nullif(stxstattarget, -1) AS target",
       .condition = "true",
       .relation = "stxrelid"},
  };
}

std::vector<ObjectKind> routine_and_type_kinds(const ServerVersions& versions) {
  return {
      {.catalog = "pg_proc",
       .properties = access("pro", "'f'", versions) + R"(, pg_get_function_arguments(o.oid) AS arguments,
         pg_get_function_result(o.oid) AS result, (SELECT lanname FROM pg_language WHERE oid = prolang) AS language,
         prosrc AS source, probin AS library, pg_get_function_sqlbody(o.oid) AS definition, provolatile AS volatility,
         proparallel AS parallel, proisstrict::text AS strict, prosecdef::text AS "security definer",
         proleakproof::text AS leakproof, procost AS cost, prorows AS rows, prosupport AS support, )" +
                     sorted("proconfig") + R"( AS settings,
         (SELECT to_jsonb(a) - 'aggfnoid' || jsonb_build_object('aggsortop', aggsortop::regoperator,
                   'aggtranstype', aggtranstype::regtype, 'aggmtranstype', aggmtranstype::regtype)
          FROM pg_aggregate a WHERE aggfnoid = o.oid) AS aggregate)",
       .condition = not_dependent("pg_proc", "o.oid", 'i')},
      {.catalog = "pg_type",
       .properties = access("typ", "'T'", versions) + R"(, typtype AS kind, typnotnull::text AS "not null",
         format_type(nullif(typbasetype, 0), typtypmod) AS "base type",
         coalesce(pg_get_expr(typdefaultbin, 0, true), typdefault) AS default, typcollation::regcollation AS collation,
         (SELECT string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = o.oid)
           AS labels,
         (SELECT string_agg(quote_ident(attname), E'\n' ORDER BY attnum) FROM pg_attribute
          WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped) AS "column order",
         (SELECT concat_ws(', ', rngsubtype::regtype, rngmultitypid::regtype, rngcollation::regcollation, rngcanonical,
                           rngsubdiff, (SELECT opcname FROM pg_opclass WHERE oid = rngsubopc))
          FROM pg_range WHERE rngtypid = o.oid) AS range,
         CASE WHEN typtype = 'b' THEN concat_ws(', ', typinput, typoutput, typreceive, typsend, typmodin, typmodout,
           typanalyze, typsubscript, typlen, typalign, typstorage, typcategory, typdelim) END AS representation)",
       .condition = not_dependent("pg_type", "o.oid", 'i'),
       .relation = "typrelid"},
      {.catalog = "pg_operator",
       .properties = owner("oprowner") + R"(, oprcode::regprocedure AS function, oprcom::regoperator AS commutator,
         oprnegate::regoperator AS negator, oprrest AS restrict, oprjoin AS join, oprcanhash::text AS hashes,
         oprcanmerge::text AS merges)",
       .condition = "oprcode::oid <> 0"},
      {.catalog = "pg_opclass",
       .properties = owner("opcowner") + R"(, opcintype::regtype AS type, opcdefault::text AS "is default",
         opckeytype::regtype AS storage, (SELECT opfname FROM pg_opfamily WHERE oid = opcfamily) AS family)"},
      {.catalog = "pg_opfamily",
       .properties =
           owner("opfowner") + ", " +
           sorted("ARRAY(SELECT amopstrategy || ' ' || amopopr::regoperator FROM pg_amop WHERE amopfamily = o.oid)") +
           " AS operators, " +
           sorted("ARRAY(SELECT amprocnum || ' ' || amproc::regprocedure FROM pg_amproc WHERE amprocfamily = o.oid)") +
           " AS functions"},
      {.catalog = "pg_cast",
       .properties = "castfunc::regprocedure AS function, castcontext AS context, castmethod AS method",
       .condition = not_dependent("pg_cast", "o.oid", 'i')},
      {.catalog = "pg_transform", .properties = R"(trffromsql AS "from SQL", trftosql AS "to SQL")"},
      {.catalog = "pg_language", .properties = access("lan", "'l'", versions) + R"(, lanpltrusted::text AS trusted,
         lanplcallfoid::regproc AS handler, laninline::regproc AS inline, lanvalidator::regproc AS validator)"},
  };
}

std::vector<ObjectKind> other_kinds(const ServerVersions& versions) {
  return {
      // 15 gave schema public another owner and took CREATE from PUBLIC.
      {.catalog = "pg_namespace",
       .properties = access("nsp", "'n'", versions) + R"(, nullif(o.oid = 2200 AND
         CASE WHEN current_setting('server_version_num')::int >= 150000
           THEN nspacl::text = '{pg_database_owner=UC/pg_database_owner,=U/pg_database_owner}'
           ELSE nspowner = 10 AND nspacl::text = format('{%1$s=UC/%1$s,=UC/%1$s}', nspowner::regrole) END
         AND )" + (versions.same ? "false" : "true") +
                     ", false) AS untouched"},
      {.catalog = "pg_extension",
       .properties = owner("extowner") + ", extnamespace::regnamespace AS schema" +
                     (versions.same ? ", extversion AS version" : ""),
       .condition = "extname <> 'ddlrepl'"},
      {.catalog = "pg_collation",
       .properties = owner("collowner") + R"(, collprovider AS provider, collisdeterministic::text AS deterministic,
         coalesce(to_jsonb(o) ->> 'colllocale', to_jsonb(o) ->> 'colliculocale', collcollate) AS locale,
         CASE collprovider WHEN 'c' THEN collctype END AS ctype, to_jsonb(o) ->> 'collicurules' AS rules)"},
      {.catalog = "pg_conversion", .properties = owner("conowner") + R"(, pg_encoding_to_char(conforencoding) AS from,
         pg_encoding_to_char(contoencoding) AS to, conproc AS function, condefault::text AS "is default")"},
      {.catalog = "pg_ts_config",
       .properties = owner("cfgowner") + R"(, (SELECT prsname FROM pg_ts_parser WHERE oid = cfgparser) AS parser,
         (SELECT string_agg(maptokentype || ' ' || mapdict::regdictionary, ', ' ORDER BY maptokentype, mapseqno)
          FROM pg_ts_config_map WHERE mapcfg = o.oid) AS mapping)"},
      {.catalog = "pg_ts_dict", .properties = owner("dictowner") + R"(, dictinitoption AS options,
         (SELECT tmplname FROM pg_ts_template WHERE oid = dicttemplate) AS template)"},
      {.catalog = "pg_ts_parser",
       .properties = "concat_ws(', ', prsstart, prstoken, prsend, prsheadline, prslextype) AS functions"},
      {.catalog = "pg_ts_template", .properties = "concat_ws(', ', tmplinit, tmpllexize) AS functions"},
      {.catalog = "pg_foreign_data_wrapper",
       .properties = access("fdw", "'F'", versions) + ", " + sorted("fdwoptions") +
                     " AS options, fdwhandler::regproc AS handler, fdwvalidator::regproc AS validator"},
      {.catalog = "pg_foreign_server",
       .properties = access("srv", "'S'", versions) + ", " + sorted("srvoptions") + R"( AS options,
         srvtype AS type, srvversion AS version,
         (SELECT fdwname FROM pg_foreign_data_wrapper WHERE oid = srvfdw) AS wrapper)"},
      {.catalog = "pg_event_trigger",
       .properties = owner("evtowner") + ", evtevent AS event, evtfoid::regproc AS function, " + sorted("evttags") +
                     " AS tags, evtenabled AS enabled"},
      {.catalog = "pg_am", .properties = "amhandler AS handler, amtype AS type"},
      {.catalog = "pg_default_acl", .properties = privileges("defaclacl", "defaclrole", versions)},
  };
}

std::string query_for(const ObjectKind& kind, const ServerVersions& versions) {
  const std::size_t end = kind.catalog.find(' ');
  const std::string catalog = kind.catalog.substr(0, end);
  const std::string joins = end == std::string::npos ? "" : kind.catalog.substr(end);
  const std::string schema = catalog == "pg_namespace"     ? "o.oid::regnamespace::text"
                             : catalog == "pg_default_acl" ? "defaclnamespace::regnamespace::text"
                             : catalog == "pg_extension"   ? "extnamespace::regnamespace::text"
                                                           : "i.schema";
  std::string identity = "i.identity";
  // Versions word this identity differently.
  if (catalog == "pg_transform") identity = "replace(i.identity, ' on language ', ' language ')";
  if (catalog == "pg_default_acl")
    identity = "replace(i.identity, 'for role ' || defaclrole::regrole, 'for role ' || quote_ident(" +
               role_name("defaclrole") + "))";
  // An extension's comment comes with its version.
  const bool commented = catalog != "pg_extension" || versions.same;
  return "SELECT i.type, " + identity + ", coalesce(" + schema +
         ", (SELECT relnamespace::regnamespace::text FROM pg_class r " + "WHERE r.oid = " + kind.relation + ")), " +
         relation_name(kind.relation) + ", " + relation_name(kind.needs) + ", " + kind.properties +
         (commented ? ", " + comment(catalog, "o.oid", "0") : "") + " FROM " + catalog + " o" + joins +
         ", pg_identify_object(o.tableoid, o.oid, 0) i WHERE (o.oid >= 16384" +
         (catalog == "pg_namespace" ? " OR nspname = 'public'" : "") + ") AND " + kind.condition + " AND " +
         not_dependent(catalog, "o.oid", 'e') + " AND " + not_dependent("pg_class", kind.relation, 'e');
}

std::string column_query(const ServerVersions& versions) {
  // A T-SQL view that has been through pg_dump loses the lengths that T-SQL's rules gave to its expressions.
  const std::string typmod = versions.babelfish ? "CASE WHEN relkind <> 'v' THEN atttypmod ELSE -1 END" : "atttypmod";
  return R"(
    SELECT 'column', format('%s.%I', c.oid::regclass, attname), relnamespace::regnamespace, c.oid::regclass, NULL,
      format_type(atttypid, )" +
         typmod + R"() AS type, attnotnull::text AS "not null",
      pg_get_expr(adbin, adrelid, true) AS default, attidentity AS identity, attgenerated AS generated,
      nullif(attcollation, 0)::regcollation AS collation, attstorage AS storage, attcompression AS compression,
      nullif(attstattarget, -1) AS statistics, )" +
         sorted("attoptions || attfdwoptions") + " AS options, " + privileges("attacl", "relowner", versions) + ", " +
         comment("pg_class", "c.oid", "attnum") + R"(
    FROM pg_class c JOIN pg_attribute ON attrelid = c.oid LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE c.oid >= 16384 AND relkind IN ('r', 'p', 'v', 'm', 'f', 'c') AND attnum > 0 AND NOT attisdropped AND )" +
         not_dependent("pg_class", "c.oid", 'e') + " AND " + not_dependent("pg_type", "c.reltype", 'e');
}

// What T-SQL clients see beyond PostgreSQL's catalogs. Database ids and dates are each server's own.
Strings babelfish_queries() {
  return {
      R"(SELECT 'T-SQL database', name, NULL, NULL, NULL, owner, default_collation AS collation
         FROM sys.babelfish_sysdatabases)",
      R"(SELECT 'T-SQL schema', nspname, quote_ident(nspname), NULL, NULL, orig_name AS name
         FROM sys.babelfish_namespace_ext)",
      R"(SELECT 'T-SQL view', concat_ws('.', d.name, schema_name, object_name), NULL, NULL, NULL,
           definition AS source, flag_values AS flags
         FROM sys.babelfish_view_def JOIN sys.babelfish_sysdatabases d USING (dbid))",
      R"(SELECT 'T-SQL routine', concat_ws('.', nspname, funcsignature), quote_ident(nspname), NULL, NULL,
           orig_name AS name, definition AS source, flag_values AS flags
         FROM sys.babelfish_function_ext)",
      R"(SELECT 'T-SQL property', concat_ws('.', d.name, schema_name, major_name, minor_name, p.name), NULL, NULL, NULL,
           type, value
         FROM sys.babelfish_extended_properties p JOIN sys.babelfish_sysdatabases d USING (dbid))",
      R"(SELECT 'T-SQL user', concat_ws('.', database_name, orig_username), NULL, NULL, NULL, type, login_name AS login,
           default_schema_name AS "default schema", user_can_connect AS "can connect"
         FROM sys.babelfish_authid_user_ext)",
      R"(SELECT 'T-SQL partition function', concat_ws('.', d.name, partition_function_name), NULL, NULL, NULL,
           input_parameter_type AS type, range_values AS boundaries
         FROM sys.babelfish_partition_function JOIN sys.babelfish_sysdatabases d USING (dbid))",
      R"(SELECT 'T-SQL partition scheme', concat_ws('.', d.name, partition_scheme_name), NULL, NULL, NULL,
           partition_function_name AS function
         FROM sys.babelfish_partition_scheme JOIN sys.babelfish_sysdatabases d USING (dbid))",
  };
}

}  // namespace

Strings object_queries(const ServerVersions& versions, bool tracks_suspended) {
  Strings queries = versions.babelfish ? babelfish_queries() : Strings{};
  queries.push_back(column_query(versions));
  for (const auto& kinds :
       {relation_kinds(versions, tracks_suspended), routine_and_type_kinds(versions), other_kinds(versions)}) {
    for (const ObjectKind& kind : kinds) queries.push_back(query_for(kind, versions));
  }
  return queries;
}

}  // namespace ddlrepl::cli::diff

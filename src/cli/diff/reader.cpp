#include "cli/diff/reader.hpp"

#include <algorithm>

namespace ddlrepl::cli::diff {
namespace {

using core::ObjectKind;
using core::Source;

// Each query gives an object's type, identity and schema, the relation that it belongs to, another relation without
// which it is not replicated, and then its properties.
constexpr std::size_t kFixedColumns = 5;

std::string mapped(const std::string& setting, const std::string& name) {
  return "coalesce(nullif(current_setting('" + setting + "', true), '')::jsonb ->> " + name + "::text, " + name + ")";
}

std::string role_name(const std::string& oid) { return mapped(kRoleNames, "pg_get_userbyid(" + oid + ")"); }

std::string not_dependent(const std::string& catalog, const std::string& oid, char how) {
  return "NOT EXISTS (SELECT FROM pg_depend WHERE classid = '" + catalog + "'::regclass AND objid = " + oid +
         " AND objsubid = 0 AND deptype = '" + how + "')";
}

// Turns a source's directions into SQL, for a row that has the alias `row`.
struct SourceSql {
  const Connection& connection;
  const Reading& reading;
  std::string row = "o";

  std::string column(const std::string& name, const char* otherwise = "0") const;
  std::string list(const Source& source) const;
  std::string text(const Source& source) const;
};

std::string SourceSql::column(const std::string& name, const char* otherwise) const {
  if (name.empty()) return otherwise;
  if (std::isdigit(name[0]) != 0) return '\'' + name + '\'';
  if (name == core::kElement || name == core::kPosition) return "e." + name;
  if (name == "spcname") return mapped(kTablespaceNames, name);
  // A T-SQL view that has been through pg_dump loses the lengths that T-SQL's rules gave to its expressions.
  if (name == "atttypmod" && reading.is_babelfish) return "CASE WHEN relkind <> 'v' THEN atttypmod ELSE -1 END";
  if (name == "reloptions" && reading.is_babelfish)  // Each server stamps its own date on a table.
    return "ARRAY(SELECT x FROM unnest(" + row + ".reloptions) x WHERE x !~ '^bbf_rel_create_date=')";
  // A trigger that ddlrepl has suspended on a subscriber counts as ENABLE ALWAYS.
  if (name == "tgenabled" && reading.tracks_suspended)
    return R"(CASE WHEN tgenabled = 'O' AND EXISTS (
    SELECT FROM ddlrepl.suspended s WHERE s.kind = 'trigger' AND s.relation = tgrelid AND s.name = tgname::text)
    THEN 'A' ELSE tgenabled END)";
  return row + '.' + name;
}

std::string SourceSql::list(const Source& source) const {
  const bool of_rows = source.form == Source::Form::rows;
  const SourceSql entry{connection, reading, of_rows ? row + '_' : row};
  std::string from = of_rows ? source.text + ' ' + entry.row + " WHERE true"
                             : "unnest(" + column(source.column) + ") WITH ORDINALITY e (element, position)";
  for (const auto& [there, here] : source.keys) from += " AND " + entry.column(there) + " = " + column(here);
  if (source.text == "pg_attribute") from += " AND attnum > 0 AND NOT attisdropped";
  return "(SELECT string_agg(v, " + connection.literal(source.separator) +
         " ORDER BY k, v) FROM (SELECT DISTINCT concat(" + entry.text(source.parts[0]) + ") COLLATE \"C\" AS v, " +
         entry.column(source.order) + " AS k FROM " + from + ") list)";
}

std::string SourceSql::text(const Source& source) const {
  using Form = Source::Form;
  const std::string value = column(source.column);
  const std::string pretty = reading.is_pretty ? ", true)" : ", false)";
  std::string sql;
  switch (source.form) {
    case Form::constant:
      return connection.literal(source.text);
    case Form::column:
      return value + "::text";
    case Form::identity:
      return "(pg_identify_object('" + source.text + "'::regclass, nullif(" + value + "::oid, 0), " +
             column(source.second) + ")).identity";
    case Form::type:
      return "format_type(nullif(" + value + ", 0), " + column(source.second, "-1") + ')';
    case Form::role:
      return role_name(value) + "::text";
    case Form::expression:
      return "pg_get_expr(" + value + ", " + column(source.second) + pretty;
    case Form::function:
      if (source.text == "pg_get_indexdef") return source.text + '(' + value + ", 0" + pretty;
      return source.text + '(' + value +
             (core::contains({"pg_get_constraintdef", "pg_get_triggerdef", "pg_get_ruledef", "pg_get_viewdef"},
                             source.text)
                  ? pretty
                  : ")");
    case Form::quoted:
      return "quote_ident(" + text(source.parts[0]) + ')';
    case Form::pattern:
      for (const Source& part : source.parts) sql += ", " + text(part);
      return "format(" + connection.literal(source.text) + sql + ')';
    case Form::choice:
      for (std::size_t i = 0; i < source.cases.size(); i++)
        sql += " WHEN " + connection.literal(source.cases[i]) + " THEN " + text(source.parts[i]);
      return "CASE " + value + "::text" + sql + " ELSE " + text(source.parts.back()) + " END";
    case Form::unless:
      return "nullif(" + text(source.parts[0]) + ", " + text(source.parts[1]) + ')';
    default:
      return list(source);
  }
}

// The four fields of each grant, one after the other.
std::string grants_sql(const ObjectKind& kind, bool with_maintain) {
  const std::string owner = kind.owner.empty() ? "relowner" : kind.owner;
  const std::string built_in =
      kind.acl_type == '\0' ? "NULL" : "acldefault('" + std::string(1, kind.acl_type) + "', " + owner + ')';
  return "ARRAY(SELECT unnest(ARRAY[CASE grantee WHEN 0 THEN 'PUBLIC' ELSE quote_ident(" + role_name("grantee") +
         ") END, privilege_type, concat(quote_ident(nullif(" + role_name("grantor") + ", " + role_name(owner) +
         "))), is_grantable::text]) FROM aclexplode(nullif(coalesce(" + kind.acl + ", " + built_in + "), '{}'))" +
         (with_maintain ? ")" : " WHERE privilege_type <> 'MAINTAIN')");
}

// Which rows of a catalog are objects in their own right, and what they are called. The catalog's alias is `o`.
struct Listing {
  std::string condition = "true";
  std::string joins{};
  std::string relation{};  // if the kind has no column for it
  std::string needs = "NULL";
  std::string schema = "i.schema";
  std::string name = "i.type, i.identity";
  std::string catalog{};  // with `oid`: the object that must be a user's, and no member of an extension
  std::string oid = "o.oid";
};

Listing listing_of(const ObjectKind& kind, int oldest_major) {
  const std::string is_whole = not_dependent(kind.catalog, "o.oid", 'i');
  const std::string role = "'for role ' || quote_ident(" + role_name("defaclrole") + ')';
  std::map<std::string, Listing> listings{
      {"pg_class rpvmfc", {"relkind IN ('r', 'p', 'v', 'm', 'f')"}},
      {"pg_class S",
       {"relkind = 'S'", "LEFT JOIN pg_depend d ON (classid, objid, refclassid) = (o.tableoid, o.oid, o.tableoid)",
        "d.refobjid"}},
      {"pg_class iI",
       {"(indisvalid OR relkind = 'I') AND " + is_whole, "JOIN pg_index ON indexrelid = o.oid", "indrelid"}},
      {"pg_attribute",
       {"relkind IN ('r', 'p', 'v', 'm', 'f', 'c') AND attnum > 0 AND NOT attisdropped",
        "JOIN pg_class c ON c.oid = attrelid", "c.oid", "NULL", "NULL",
        "'column', format('%s.%I', c.oid::regclass, attname)", "pg_type", "c.reltype"}},
      {"pg_constraint",
       {.condition = std::string("contype <> 't' AND NOT (contype = 'f' AND conparentid <> 0)") +
                     (oldest_major < 18 ? " AND contype <> 'n'" : ""),
        .needs = "confrelid"}},
      {"pg_trigger", {"(NOT tgisinternal OR (tgparentid <> 0 AND tgconstraint = 0)) AND tgname <> 'ddlrepl_suspend'"}},
      {"pg_rewrite", {"rulename <> '_RETURN'"}},
      {"pg_proc", {is_whole}},
      {"pg_type", {is_whole}},
      {"pg_cast", {is_whole}},
      {"pg_operator", {"oprcode::oid <> 0"}},
      // Major versions word this identity differently.
      {"pg_transform", {.name = "i.type, replace(i.identity, ' on language ', ' language ')"}},
      {"pg_namespace", {.schema = "i.identity"}},
      {"pg_extension", {.condition = "extname <> 'ddlrepl'", .schema = "extnamespace::regnamespace::text"}},
      {"pg_default_acl",
       {.schema = "defaclnamespace::regnamespace::text",
        .name = "i.type, replace(i.identity, 'for role ' || defaclrole::regrole, " + role + ')'}}};
  Listing listing = listings[kind.catalog + (kind.relkinds.empty() ? "" : ' ' + kind.relkinds)];
  if (listing.relation.empty()) listing.relation = kind.table.empty() ? "NULL" : "o." + kind.table;
  if (listing.catalog.empty()) listing.joins += ", pg_identify_object(o.tableoid, o.oid, 0) i";
  if (listing.catalog.empty()) listing.catalog = kind.catalog;
  return listing;
}

// 15 gave schema public another owner and took CREATE from PUBLIC.
constexpr const char* kIsUntouched = R"(nullif(o.oid = 2200 AND
  CASE WHEN current_setting('server_version_num')::int >= 150000
    THEN nspacl::text = '{pg_database_owner=UC/pg_database_owner,=U/pg_database_owner}'
    ELSE nspowner = 10 AND nspacl::text = format('{%1$s=UC/%1$s,=UC/%1$s}', nspowner::regrole) END, false))";

std::string query_for(const ObjectKind& kind, const Connection& connection, const Reading& reading) {
  const int oldest = std::min(connection.major(), reading.other_major);
  const bool same_major = connection.major() == reading.other_major;
  const Listing listing = listing_of(kind, oldest);
  std::string sql = "SELECT " + listing.name + ", coalesce(" + listing.schema +
                    ", (SELECT r.relnamespace::regnamespace::text FROM pg_class r WHERE r.oid = " + listing.relation +
                    "))";
  for (const std::string& oid : {listing.relation, listing.needs}) sql += ", nullif(" + oid + "::oid, 0)::regclass";
  for (const core::Property& property : kind.properties)
    if ((property.uses & reading.use) != 0 && (same_major || !property.needs_same_major))
      sql += ", " + sql_for(property.source, connection, reading) + " AS " + in_quotes(property.name);
  if (!kind.acl.empty())
    sql += ", " + grants_sql(kind, oldest >= core::kFirstMajorWithMaintain) + " AS " + core::property::kPrivileges;
  const bool is_schema = kind.catalog == "pg_namespace";
  if (is_schema && !same_major) sql += std::string(", ") + kIsUntouched + " AS " + core::property::kUntouched;
  return sql + " FROM " + kind.catalog + " o " + listing.joins + " WHERE (" + listing.oid + " >= 16384" +
         (is_schema ? " OR nspname = 'public') AND " : ") AND ") + listing.condition + " AND " +
         not_dependent(listing.catalog, listing.oid, 'e') + " AND " + not_dependent("pg_class", listing.relation, 'e');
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

void replace_all(std::string& text, const std::string& from, const std::string& to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos;) text.replace(at, from.size(), to);
}

std::vector<core::Grant> grants_in(const std::string& array) {
  const Strings fields = core::elements_of(array);
  std::vector<core::Grant> grants;
  for (std::size_t i = 0; i + 3 < fields.size(); i += 4)
    grants.push_back({fields[i], fields[i + 1], fields[i + 2], fields[i + 3] == "true"});
  return grants;
}

void add_objects(Connection& connection, const std::string& query, const ObjectKind& kind, const Reading& reading,
                 core::Schema& schema) {
  Strings headings;
  connection.send(query);
  for (const ResultRow& row : connection.receive(&headings)) {
    const core::ObjectName name{.identity = reading.respelled(row[1]), .type = row[0]};
    core::SchemaObject object{.relation = reading.respelled(row[3]), .schema = reading.respelled(row[2])};
    if (reading.wants && !reading.wants(name, object, reading.respelled(row[4]))) continue;
    for (std::size_t i = kFixedColumns; i < row.size(); i++) {
      if (row[i].empty()) continue;
      const auto known =
          std::ranges::find_if(kind.properties, [&](const auto& one) { return one.name == headings[i]; });
      if (known != kind.properties.end())
        known->add_to(object.properties, row[i], reading.use);
      else if (headings[i] == core::property::kPrivileges)
        object.set_grants(grants_in(row[i]));
      else
        object.properties[headings[i]] = row[i];
    }
    // The quotes in an array's text are not those of names.
    for (auto& [property, value] : object.properties)
      if (!property.ends_with("options")) value = reading.respelled(std::move(value));
    schema.objects[name] = std::move(object);
  }
}

}  // namespace

std::string Reading::respelled(std::string text) const {
  const std::string schema = "pg_catalog.";
  // Babelfish's '0x0a'::sys.varbinary comes back from pg_dump with a cast to the domain's base type in between.
  static const std::map<std::string, std::string> kDomains{{"bbf_varbinary", "varbinary"},
                                                           {"bbf_binary", "\"binary\""},
                                                           {"\"varchar\"", "nvarchar"},
                                                           {"bpchar", "\"nchar\""}};
  if (is_babelfish)
    for (const auto& [base, domain] : kDomains)
      replace_all(text, "'::sys." + base + "::sys." + domain, "'::sys." + domain);
  if (text.find('"') == std::string::npos && text.find(schema) == std::string::npos) return text;
  for (const std::string& word : keywords) {
    replace_all(text, in_quotes(word), word);
    replace_all(text, schema + word, word);
  }
  return text;
}

std::string sql_for(const Source& source, const Connection& connection, const Reading& reading) {
  return SourceSql{connection, reading}.text(source);
}

core::Schema read_schema(Connection& connection, const Reading& reading) {
  core::Schema schema{.major = connection.major()};
  for (const ObjectKind& kind : core::object_kinds(connection.major()))
    add_objects(connection, query_for(kind, connection, reading), kind, reading, schema);
  if (reading.is_babelfish)
    for (const std::string& query : babelfish_queries()) add_objects(connection, query, {}, reading, schema);
  return schema;
}

}  // namespace ddlrepl::cli::diff

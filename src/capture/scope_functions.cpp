// What a partial publication's subscribers should have, for ddlrepl.status and for the command. These functions tell
// only what anyone can read in the catalogs.

#include "capture/configuration.hpp"
#include "capture/membership.hpp"
#include "capture/needs.hpp"
#include "catalog/bare_columns.hpp"
#include "catalog/listings.hpp"
#include "catalog/object_definition.hpp"
#include "pg/sql.hpp"
#include "store/brought.hpp"

namespace ddlrepl::capture {
namespace {

// For a publication that is not partial, or does not exist, each function returns no rows.
Datum rows_for(FunctionCallInfo fcinfo, const std::function<void(const catalog::Publication&, pg::Rows&)>& add_rows) {
  pg::Rows rows;
  const auto publications = catalog::publications();
  for (const catalog::Publication& publication : *publications)
    if (publication.is_partial() && publication.name == NameStr(*PG_GETARG_NAME(0))) add_rows(publication, rows);
  return pg::result_rows(fcinfo, rows);
}

// Those that are no longer needed are still in scope, so a new subscriber gets them too.
Objects objects_from_outside(const catalog::Publication& publication) {
  Objects objects = needed_by_scope(publication);
  for (const ObjectAddress& object : store::brought_objects(publication.oid))
    if (catalog::place_of(object)) objects.push_back(object);
  return objects;
}

void define_all(const Objects& objects, bool after_rows, pg::Rows& rows) {
  for (const ObjectAddress& object : objects) {
    const core::Strings statements = catalog::define_object(object);
    if (statements.empty())
      pg::fail({.sqlstate = ERRCODE_FEATURE_NOT_SUPPORTED,
                .text = "cannot write the definition of " + pg::str(PG(getObjectDescription(&object, false))),
                .hint = "Clone as a role that may read the published tables whole.  Name the subscription's own role "
                        "in --connection."});
    const core::Object name = catalog::describe(object, {}, core::Action::changed);
    for (const std::string& sql : statements)
      rows.push_back({sql, after_rows ? "t" : "f", name.type + ' ' + name.identity});
    if (pg::is_relation(object) && PG(get_rel_relkind(object.objectId)) == RELKIND_MATVIEW &&
        pg::cached<Form_pg_class>(RELOID, object.objectId)->relispopulated)
      rows.push_back({"REFRESH MATERIALIZED VIEW " + pg::qualified(pg::name_of(object.objectId)), "t", ""});
  }
}

}  // namespace

SQL_FUNCTION(ddlrepl_tables_without_rows) {
  return rows_for(fcinfo, [](const catalog::Publication& publication, pg::Rows& rows) {
    for (Oid table : catalog::tables_without_rows(publication))
      rows.push_back({std::to_string(table), pg::qualified(pg::name_of(table))});
  });
}

SQL_FUNCTION(ddlrepl_needed_objects) {
  return rows_for(fcinfo, [](const catalog::Publication& publication, pg::Rows& rows) {
    for (const ObjectAddress& object : objects_from_outside(publication))
      rows.push_back({std::to_string(object.classId), std::to_string(object.objectId)});
  });
}

SQL_FUNCTION(ddlrepl_withheld_objects) {
  return rows_for(fcinfo, [](const catalog::Publication& publication, pg::Rows& rows) {
    std::set<Oid> seen;
    std::vector<Oid> tables = tables_of(publication);
    std::ranges::copy(store::tables_with_terms(publication.name), std::back_inserter(tables));
    for (Oid table : tables) {
      if (seen.contains(table) || catalog::bare_columns(publication, table).empty()) continue;
      for (Oid member : catalog::family_of(table))
        if (seen.insert(member).second && publication.in_own_scope({PG(get_rel_namespace(member)), member}))
          for (const ObjectAddress& object : catalog::withheld_of(publication, member))
            rows.push_back({std::to_string(object.classId), std::to_string(object.objectId),
                            std::to_string(object.objectSubId), core::join(catalog::removal_of(object), "; ")});
    }
  });
}

// Foreign keys and triggers come before the rows too, which replication does not check against them.
SQL_FUNCTION(ddlrepl_published_schema) {
  return rows_for(fcinfo, [](const catalog::Publication& publication, pg::Rows& rows) {
    Needs needs(publication, [](const catalog::Place&) { return false; });
    const std::vector<Oid> tables = tables_of(publication);
    for (Oid table : tables) {
      needs.add({NamespaceRelationId, PG(get_rel_namespace(table)), 0});
      needs.add_uses_of_parts(pg::relation_address(table));
    }
    define_all(needs.take(), false, rows);
    pg::Rows ties;
    for (Oid table : tables) {
      const core::TableChange entry = definition_for(table, {&publication});
      for (const std::string& sql : entry.definition) rows.push_back({sql, "f", ""});
      for (const std::string& sql : entry.ties) ties.push_back({sql, "f", ""});
    }
    std::ranges::move(ties, std::back_inserter(rows));
    for (const ObjectAddress& object : objects_from_outside(publication)) needs.add(object);
    for (Oid schema : schemas_of(publication)) {
      needs.add({NamespaceRelationId, schema, 0});
      for (const ObjectAddress& object : objects_in_schema(schema)) needs.add(object);
    }
    define_all(needs.take(), true, rows);
    for (Oid schema : schemas_of(publication))
      for (const std::string& sql : catalog::define_default_privileges(schema)) rows.push_back({sql, "t", ""});
  });
}

}  // namespace ddlrepl::capture

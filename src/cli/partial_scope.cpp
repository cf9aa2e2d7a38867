#include "cli/partial_scope.hpp"

#include <algorithm>

namespace ddlrepl::cli {
namespace {

bool can_tell(Connection& publisher, const PublicationScope& scope) {
  return !scope.everything && has_ddlrepl_table(publisher, "listings");
}

// `rows` gives classid, objid, objsubid, removal and a number to order them by, for the publication `p`.
std::vector<CatalogObject> read_objects(Connection& publisher, const PublicationScope& scope, const std::string& rows) {
  std::vector<CatalogObject> objects;
  if (!can_tell(publisher, scope)) return objects;
  for (const ResultRow& row :
       publisher.query("SELECT classid, objid, CASE objsubid WHEN 0 THEN type ELSE 'column' END, identity, removal "
                       "FROM unnest($1::name[]) p, LATERAL (" +
                           rows +
                           ") o (classid, objid, objsubid, removal, n), "
                           "pg_identify_object(classid, objid, objsubid) ORDER BY p, n",
                       {array_of(scope.publications)})) {
    objects.push_back({.catalog = static_cast<std::uint32_t>(std::stoul(row[0])),
                       .oid = static_cast<std::uint32_t>(std::stoul(row[1])),
                       .name = {.identity = row[3], .type = row[2]},
                       .removal = row[4]});
  }
  return objects;
}

}  // namespace

std::vector<CatalogObject> needed_objects(Connection& publisher, const PublicationScope& scope) {
  return read_objects(publisher, scope, "SELECT classid, objid, 0, '', 0 FROM ddlrepl.needed_objects(p)");
}

std::vector<CatalogObject> withheld_objects(Connection& publisher, const PublicationScope& scope) {
  return read_objects(publisher, scope, "SELECT * FROM ddlrepl.withheld_objects(p) WITH ORDINALITY");
}

Strings tables_without_rows(Connection& publisher, const PublicationScope& scope) {
  if (!can_tell(publisher, scope)) return {};
  Strings tables =
      publisher.column("SELECT DISTINCT name FROM unnest($1::name[]) p, ddlrepl.tables_without_rows(p) ORDER BY 1",
                       {array_of(scope.publications)});
  std::erase_if(tables, [&](const std::string& name) {
    return std::ranges::count(scope.tables, name, &PublishedTable::name) > 0;
  });
  return tables;
}

}  // namespace ddlrepl::cli

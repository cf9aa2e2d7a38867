#include "cli/clone/partial.hpp"

#include <algorithm>

#include "cli/clone/needs.hpp"
#include "cli/clone/unfinished.hpp"
#include "cli/diff/schema.hpp"
#include "cli/partial_scope.hpp"

namespace ddlrepl::cli::clone {
namespace {

constexpr const char* kClosedTables = R"(
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  WHERE c.oid >= 16384 AND relkind IN ('r', 'p') AND relpersistence <> 't' AND nspname <> 'ddlrepl'
    AND NOT (has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE')))";

bool differs_in_definition(const core::Difference& difference) {
  return std::ranges::any_of(difference.changes, [](const core::PropertyDifference& change) {
    return !core::contains({core::property::kOwner, core::property::kPrivileges, "comment"}, change.property);
  });
}

}  // namespace

Strings tables_closed_to_dump(Connection& publisher) {
  return publisher.column(R"(SELECT format('"%s"."%s"', replace(nspname, '"', '""'), replace(relname, '"', '""')))" +
                          std::string(kClosedTables));
}

bool can_be_dumped(Connection& publisher, const PublicationScope& scope) {
  const Strings closed = publisher.column(std::string("SELECT format('%I.%I', nspname, relname)") + kClosedTables);
  return std::ranges::none_of(closed, [&](const std::string& table) { return scope.relations.contains(table); });
}

TranslatedSchema read_published_schema(Connection& snapshot, Connection& subscriber, const PublicationScope& scope) {
  const std::set<std::string> present = names_of_objects(subscriber);
  TranslatedSchema schema{.before_rows = {"SET check_function_bodies = off"}};
  std::set<std::string> seen;  // Two publications may have the same object.
  for (const ResultRow& row :
       snapshot.query("SELECT statement, after_rows, object FROM unnest($1::name[]) p, ddlrepl.published_schema(p)",
                      {array_of(scope.publications)})) {
    if (!present.contains(row[2]) && seen.insert(row[0]).second)
      (row[1] == "t" ? schema.after_rows : schema.before_rows).push_back(row[0]);
  }
  return schema;
}

std::string withhold(Connection& snapshot, const PublicationScope& scope, ArchiveContents& contents) {
  std::string script;
  std::set<ObjectId> objects;
  for (const CatalogObject& object : withheld_objects(snapshot, scope)) {
    script += object.removal + ';';
    // A table's own statement has its columns and checks, and may name their sequences.
    if (object.name.type != "column" && object.name.type != "sequence") objects.emplace(object.catalog, object.oid);
  }
  std::set<int> ids;
  for (const ArchiveEntry& entry : contents)
    if (objects.contains(entry.object)) ids.insert(entry.id);
  for (const ArchiveEntry& entry : contents)
    if (entry.object.first == 0 && std::ranges::any_of(entry.dependencies, [&](int id) { return ids.contains(id); }))
      ids.insert(entry.id);
  std::erase_if(contents, [&](const ArchiveEntry& entry) { return ids.contains(entry.id); });
  return script;
}

void check_reading_of_part(Findings& findings, Connection& publisher, const PublicationScope& scope) {
  Strings oids;
  Strings columns;
  for (const PublishedTable& table : scope.tables) {
    oids.push_back(table.oid);
    columns.push_back(array_of(table.columns));
  }
  const Strings unreadable = publisher.column(R"(
      SELECT DISTINCT c.oid::regclass::text FROM unnest($1::oid[], $2::text[]) sent (oid, columns) JOIN pg_class c USING (oid),
        unnest(columns::text[]) name
      WHERE NOT (has_column_privilege(c.oid, name, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE')) ORDER BY 1)",
                                              {array_of(oids), array_of(columns)});
  findings.require(unreadable.empty(),
                   "role " + in_quotes(publisher.value("SELECT current_user")) + " may not read " +
                       some_of(unreadable) + " on the publisher",
                   "Grant it USAGE on their schemas, and SELECT on their published columns.");
}

void check_room_for_part(Findings& findings, Connection& publisher, Connection& subscriber,
                         const PublicationScope& scope) {
  const std::set<std::string> present = names_of_objects(subscriber);
  std::set<std::string> needed;
  for (const CatalogObject& object : needed_objects(publisher, scope))
    needed.insert(object.name.type + ' ' + object.name.identity);
  Strings taken;
  bool shares_any = false;
  for (const std::string& name : names_of_objects(publisher, objects_in(publisher, scope))) {
    if (!present.contains(name) || name.starts_with("schema ") || name.starts_with("extension ")) continue;
    shares_any |= needed.contains(name);
    if (!needed.contains(name)) taken.push_back(name);
  }
  findings.require(taken.empty(), "the subscriber's database already has " + some_of(taken),
                   "Clone into a database that has none of the publication's objects.");
  if (!shares_any) return;
  Strings others;
  for (const core::Difference& difference :
       diff::compare_schemas(publisher, subscriber, scope, diff::IgnorePatterns({}))) {
    const std::string name = difference.key.type + ' ' + difference.key.identity;
    if (needed.contains(name) && differs_in_definition(difference)) others.push_back(name);
  }
  findings.require(others.empty(), "the subscriber's database has another definition of " + some_of(others),
                   "The publication's objects need it.  Make the two alike, or clone into another database.");
}

void check_stored_login(Findings& findings, const CommandOptions& options, const Endpoint& publisher) {
  if (options.connection || !publisher.keywords().contains("password")) return;
  Connection connection = publisher.connect();
  findings.require(
      !connection.holds("pg_has_role('pg_read_all_data', 'MEMBER')"),
      "the subscription would store the password of role " + in_quotes(connection.value("SELECT session_user")) +
          ", which may read more than is published",
      "Name a role with REPLICATION and the right to read what is published, in --from or in --connection.");
}

}  // namespace ddlrepl::cli::clone

// ddlrepl.hide_columns, which gives a table a column list that ddlrepl keeps up to date.

#include "capture/column_changes.hpp"
#include "capture/configuration.hpp"
#include "capture/hold.hpp"
#include "capture/table_changes.hpp"
#include "catalog/bare_columns.hpp"
#include "catalog/identity.hpp"
#include "catalog/listings.hpp"
#include "catalog/outbox.hpp"
#include "pg/compat.hpp"
#include "pg/locks.hpp"
#include "pg/sql.hpp"
#include "store/extension.hpp"

extern "C" {
#include "access/sysattr.h"
#include "catalog/partition.h"
#include "parser/scansup.h"
}

namespace ddlrepl::capture {
namespace {

void require(bool holds, int sqlstate, const std::string& text, const std::string& hint) {
  if (!holds) pg::fail({.sqlstate = sqlstate, .text = text, .hint = hint});
}

void check_publication(const catalog::Publication& publication) {
  const std::string name = "publication " + pg::quoted(publication.name);
  require(pg::compat::kMajor >= 15, ERRCODE_FEATURE_NOT_SUPPORTED, "hiding columns takes PostgreSQL 15 or later",
          "Keep the values in a table of their own, outside the publication.");
  require(!publication.all_tables && PG(pg::compat::published_schemas(publication.oid)) == NIL,
          ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
          name + " is FOR ALL TABLES or FOR TABLES IN SCHEMA, and so cannot have a column list",
          "Create it without those words, and name the schemas in ddlrepl.publish.");
}

void check_table(const catalog::Publication& publication, Oid table) {
  require(pg::is_table(table) && !store::is_own_schema(PG(get_rel_namespace(table))), ERRCODE_WRONG_OBJECT_TYPE,
          "the relation is not a user's table", "Hide the columns in the tables that a view reads.");
  const std::string name = "table " + pg::quoted(pg::name_of(table).text());
  require(
      publication.in_own_scope({PG(get_rel_namespace(table)), table}) || store::stored_terms(publication.name, table),
      ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, name + " is not in publication " + pg::quoted(publication.name),
      "Add it and hide its columns in one transaction.");
  const Oid root = catalog::published_as(publication, table);
  require(root == table, ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, name + " is published under the name of its root",
          "Hide the columns in " + pg::qualified(pg::name_of(root)) + '.');
}

bool is_in_partition_key(Oid table, const std::string& column) {
  const pg::OpenRelation open(table, AccessShareLock);
  bool is_in_expression = false;
  return PG(has_partition_attrs(
      open.get(), bms_make_singleton(get_attnum(table, column.c_str()) - FirstLowInvalidHeapAttributeNumber),
      &is_in_expression));
}

void check_columns(Oid table, const core::Strings& columns) {
  const std::string of_table = " of table " + pg::quoted(pg::name_of(table).text());
  for (const std::string& column : columns) {
    const AttrNumber number = column.size() < NAMEDATALEN ? PG(get_attnum(table, column.c_str())) : AttrNumber{0};
    require(number > 0, ERRCODE_UNDEFINED_COLUMN, "column " + pg::quoted(column) + of_table + " does not exist",
            "Write the name as pg_attribute has it.");
    require(PG(get_attgenerated(table, number)) == '\0', ERRCODE_INVALID_COLUMN_REFERENCE,
            "column " + pg::quoted(column) + of_table + " is generated, and subscribers compute it",
            "Hide the columns that it reads.");
    for (Oid member : pg::with_descendants(table))
      require(!is_in_partition_key(member, column), ERRCODE_INVALID_COLUMN_REFERENCE,
              "column " + pg::quoted(column) + of_table + " is in a partition key",
              "Leave it visible.  The partition that a row is in gives its value away.");
  }
}

// A name that is not a column's as it stands is read as SQL reads it, so that it may be in capitals.
core::Strings column_names(Oid table, const core::Strings& given) {
  core::Strings names;
  for (const std::string& name : given) {
    const bool is_exact = name.size() >= NAMEDATALEN || PG(get_attnum(table, name.c_str())) > 0;
    core::add_all(
        names, {is_exact ? name : PG(downcase_identifier(name.c_str(), static_cast<int>(name.size()), false, false))});
  }
  return names;
}

}  // namespace

SQL_FUNCTION(ddlrepl_hide_columns) {
  store::require_superuser("hide_columns");
  PG(PreventCommandIfReadOnly("ddlrepl.hide_columns()"));
  require(!PG_ARGISNULL(0) && !PG_ARGISNULL(1) && !PG_ARGISNULL(2), ERRCODE_NULL_VALUE_NOT_ALLOWED,
          "an argument is null", "Name a publication, a table and its columns.  To hide none, pass '{}'.");
  const catalog::Publication publication = capturing_publication(pg::text_of(PG_GETARG_DATUM(0)));
  const Oid table = PG_GETARG_OID(1);
  check_publication(publication);
  wait_while_held();
  // No transaction may commit later that has written rows with the old columns.
  pg::acquire_together([&] {
    check_table(publication, table);
    std::vector<pg::Lock> locks;
    for (Oid member : pg::with_descendants(table)) locks.push_back(pg::relation_lock(member, ShareRowExclusiveLock));
    return locks;
  });
  const core::Strings columns = column_names(table, pg::names_in_array(PG_GETARG_DATUM(2)));
  check_columns(table, columns);

  ColumnChanges changes;
  for (Oid member : catalog::family_of(table)) changes.remember(publication, member);
  const auto publications = catalog::publications();
  TableChanges identities(*publications);
  for (Oid member : pg::with_descendants(table)) {
    if (!pg::is_table(member)) continue;
    catalog::Terms terms = catalog::terms_of(publication, member);
    terms.unsent = columns;
    terms.adds_columns = !columns.empty();
    if (!publication.covers(member)) {
      store::store_terms(publication.name, member, terms);
      continue;
    }
    const bool took_updates = !catalog::lacks_identity(member);
    catalog::set_terms(publication, member, terms);
    const std::string name = "table " + pg::quoted(pg::name_of(member).text());
    require(publication.covers(member) && catalog::unsent_columns(publication, member).size() == columns.size(),
            ERRCODE_INVALID_PARAMETER_VALUE, "cannot hide all the columns of " + name,
            "Take the table out of the publication.");
    identities.reconcile_identity(member);
    catalog::require_visible_identity(publication, member);
    require(!took_updates || !catalog::lacks_identity(member) || PG(get_rel_relkind(member)) != RELKIND_RELATION,
            ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, name + " has no key, and would refuse updates and deletes",
            "Give it a primary key on columns that are not hidden.");
  }
  core::Event event = catalog::start_bookkeeping("replica identity of tables with hidden columns",
                                                 core::TableUpdate{.tables = identities.take()});
  for (const core::TableChange& entry : event.context.tables())
    for (const catalog::Publication& other : *publications)
      if (other.captures && core::contains(entry.covered_by, other.name))
        core::add_all(event.context.publications, {other.name});
  catalog::send(event, *publications);
  changes.send();
  PG_RETURN_VOID();
}

}  // namespace ddlrepl::capture

#include "subscription/naming_columns.hpp"

#include "pg/catalog_rows.hpp"
#include "pg/columns.hpp"
#include "subscription/following.hpp"

namespace ddlrepl::subscription {
namespace {

// The relations that are not known to be without a column of such a type. Without a list, all are.
std::optional<std::set<Oid>>& suspects() {
  static auto* tables = new std::optional<std::set<Oid>>;  // never destroyed: invalidations arrive until the end
  return *tables;
}

void suspect(Oid relation) {
  constexpr std::size_t kMostNoted = 100000;  // Other sessions' temporary tables come here too, without end.
  if (OidIsValid(relation) && suspects() && suspects()->size() < kMostNoted)
    suspects()->insert(relation);
  else
    suspects().reset();
}

bool has_naming_column(Oid table) {
  return table >= FirstNormalObjectId && PG(get_rel_relkind(table)) == RELKIND_RELATION &&
         std::ranges::any_of(pg::column_rows(table), [](const pg::CatalogRow& row) {
           return can_name_an_object(*row.form<Form_pg_attribute>());
         });
}

}  // namespace

bool can_name_an_object(const FormData_pg_attribute& column) {
  return column.attgenerated == '\0' &&
         std::ranges::any_of(pg::types_within({column.atttypid}), [](const pg::TypeUse& use) {
           return use.type != ACLITEMOID && pg::names_an_object(use.type);
         });
}

std::set<Oid> tables_with_naming_columns(Oid subscription) {
  pg::on_catalog_change(suspect);
  const std::optional<std::set<Oid>> listed = std::exchange(suspects(), std::set<Oid>());
  std::set<Oid> tables = listed.value_or(std::set<Oid>());
  if (!listed)
    for (const pg::CatalogRow& row : pg::catalog_rows(RelationRelationId, {}))
      tables.insert(row.form<Form_pg_class>()->oid);
  std::erase_if(tables, std::not_fn(has_naming_column));
  for (Oid table : tables) suspect(table);
  const auto is_followed = [&](Oid table) { return following(subscription, table).active(); };
  std::erase_if(tables, [&](Oid table) { return std::ranges::none_of(pg::with_ancestors(table), is_followed); });
  return tables;
}

std::optional<pg::Message> find_oids_sent_in_binary(Oid subscription) {
  if (!pg::cached<Form_pg_subscription>(SUBSCRIPTIONOID, subscription)->subbinary) return std::nullopt;
  const std::set<Oid> tables = tables_with_naming_columns(subscription);
  if (tables.empty()) return std::nullopt;
  return pg::Message{
      .sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
      .text = "cannot receive the rows of table " + pg::quoted(pg::name_of(*tables.begin()).text()) + " in binary",
      .hint = "Give the subscription the option binary = false.",
      .detail = "A column of a type such as regclass would get the publisher's OIDs."};
}

}  // namespace ddlrepl::subscription

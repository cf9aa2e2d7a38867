#include "subscription/rare_columns.hpp"

#include "catalog/dependents.hpp"
#include "pg/catalog_rows.hpp"
#include "pg/columns.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "subscription/following.hpp"

namespace ddlrepl::subscription {
namespace {

struct Search {
  std::map<RareType, std::set<Oid>> holders{};
  std::optional<std::set<Oid>> changed{};  // the relations that have changed since; without a list, any may have
};

Search& last_search() {
  static auto* search = new Search;  // never destroyed: invalidations arrive until the end
  return *search;
}

void note_change(Oid relation) {
  constexpr std::size_t kMostNoted = 100000;  // Other sessions' temporary tables come here too, without end.
  std::optional<std::set<Oid>>& changed = last_search().changed;
  if (OidIsValid(relation) && changed && changed->size() < kMostNoted)
    changed->insert(relation);
  else
    changed.reset();
}

std::set<RareType> rare_types_within(Oid type) {
  std::set<RareType> found;
  for (const pg::TypeUse& use : pg::types_within({type})) {
    if (use.type == MONEYOID) found.insert(RareType::money);
    if (use.type != ACLITEMOID && pg::names_an_object(use.type)) found.insert(RareType::object_name);
  }
  return found;
}

// Returns whether the column makes its relation a holder.
bool note_column(const FormData_pg_attribute& column, std::map<Oid, std::set<RareType>>& known_types) {
  if (column.attrelid < FirstNormalObjectId || column.attnum < 0 || column.attisdropped || column.attgenerated != '\0')
    return false;
  const auto [known, is_new] = known_types.try_emplace(column.atttypid);
  if (is_new) known->second = rare_types_within(column.atttypid);
  for (RareType type : known->second) last_search().holders[type].insert(column.attrelid);
  return !known->second.empty();
}

void search_again(const std::optional<std::set<Oid>>& changed) {
  const pg::Scratch scratch;
  std::map<Oid, std::set<RareType>> known_types;
  if (!changed) {
    last_search().holders.clear();
    const pg::OpenRelation columns(AttributeRelationId, AccessShareLock);
    pg::Scan scan(columns);
    while (HeapTuple row = scan.next()) note_column(*pg::form<Form_pg_attribute>(row), known_types);
    return;
  }
  const auto look_at = [&](Oid relation) {
    for (auto& [type, holders] : last_search().holders) holders.erase(relation);
    bool is_holder = false;
    for (const pg::CatalogRow& row : pg::column_rows(relation))
      is_holder |= note_column(*row.form<Form_pg_attribute>(), known_types);
    return is_holder;
  };
  // The server does not count a new field of a composite type as a change of the tables that hold the type.
  for (Oid relation : *changed)
    if (look_at(relation) && OidIsValid(PG(get_rel_type_id(relation))))
      for (Oid table : catalog::holders_of_type(PG(get_rel_type_id(relation))).tables) look_at(table);
}

}  // namespace

bool holds(const FormData_pg_attribute& column, RareType type) {
  return column.attgenerated == '\0' && rare_types_within(column.atttypid).contains(type);
}

std::set<Oid> tables_that_hold(Oid subscription, RareType type) {
  pg::on_catalog_change(note_change);
  try {
    search_again(std::exchange(last_search().changed, std::set<Oid>()));
  } catch (const pg::Error&) {
    last_search().changed.reset();
    throw;
  }
  const auto is_followed = [&](Oid table) { return following(subscription, table).active(); };
  std::set<Oid> tables = last_search().holders[type];
  std::erase_if(tables, [&](Oid table) {
    return PG(get_rel_relkind(table)) != RELKIND_RELATION ||
           std::ranges::none_of(pg::with_ancestors(table), is_followed);
  });
  return tables;
}

std::optional<pg::Message> find_oids_sent_in_binary(Oid subscription) {
  if (!pg::cached<Form_pg_subscription>(SUBSCRIPTIONOID, subscription)->subbinary) return std::nullopt;
  const std::set<Oid> tables = tables_that_hold(subscription, RareType::object_name);
  if (tables.empty()) return std::nullopt;
  return pg::Message{
      .sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
      .text = "cannot receive the rows of table " + pg::quoted(pg::name_of(*tables.begin()).text()) + " in binary",
      .hint = "Give the subscription the option binary = false.",
      .detail = "A column of a type such as regclass would get the publisher's OIDs."};
}

}  // namespace ddlrepl::subscription

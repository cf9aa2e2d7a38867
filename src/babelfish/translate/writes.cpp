// INSERT, UPDATE and DELETE, as routines have them.
//
// In T-SQL the table that is changed may be any member of a join. In PostgreSQL it stands apart from FROM. Where only
// inner joins lead to it, those are taken apart. Otherwise FROM stays whole, and is joined with the table by its key.

#include "babelfish/translate/translator.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "parser/parsetree.h"
}

namespace ddlrepl::translate {
namespace {

struct Sources {
  std::vector<Node*> items{};
  std::vector<Node*> conditions{};
};

bool contains(const Node* item, int position) {
  if (const auto* join = AS(JoinExpr, item)) return contains(join->larg, position) || contains(join->rarg, position);
  return AS(RangeTblRef, item)->rtindex == position;
}

// Gathers all of `item` but the table at `position`. Returns false if an outer join is in the way.
bool take_out(Node* item, int position, Sources& rest) {
  const auto* join = AS(JoinExpr, item);
  if (!contains(item, position)) return rest.items.push_back(item), true;
  if (join == nullptr) return true;
  if (join->quals != nullptr) rest.conditions.push_back(join->quals);
  return join->jointype == JOIN_INNER && take_out(join->larg, position, rest) && take_out(join->rarg, position, rest);
}

core::Strings primary_key_of(Oid table) {
  Oid constraint = InvalidOid;
  const Bitmapset* members = PG(get_primary_key_attnos(table, true, &constraint));
  core::Strings columns;
  for (int i = bms_next_member(members, -1); i >= 0; i = bms_next_member(members, i))
    columns.push_back(column_name(table, static_cast<AttrNumber>(i + FirstLowInvalidHeapAttributeNumber)));
  return columns;
}

std::string listed(const std::string& alias, const core::Strings& columns) {
  return alias + '.' + core::join(columns, ", " + alias + '.');
}

}  // namespace

std::string Translator::returning(const Query* query) {
  core::Strings list;
  for (const TargetEntry* entry : pg::items<TargetEntry>(query->returningList))
    list.push_back(output(term(node_of(entry->expr)), collation_of(node_of(entry->expr))));
  return list.empty() ? "" : " RETURNING " + core::join(list, ", ");
}

std::string Translator::insert(const Query* query) {
  if (query->onConflict != nullptr || query->override != OVERRIDING_NOT_SET) give_up("this form of INSERT");
  const RangeTblEntry* target = rt_fetch(query->resultRelation, query->rtable);
  core::Strings columns;
  core::Strings values;
  for (const TargetEntry* entry : pg::items<TargetEntry>(query->targetList)) {
    if (IsA(entry->expr, SetToDefault)) continue;
    columns.push_back(column_name(target->relid, entry->resno));
    values.push_back(stored_value(node_of(entry->expr)));
  }
  const std::string table = relation(target) + " AS " + levels_.back().aliases.at(query->resultRelation - 1);
  return "INSERT INTO " + table + (columns.empty() ? "" : " (" + core::join(columns, ", ") + ')') + " SELECT " +
         core::join(values, ", ") + from_and_where(query) + limits(query) + returning(query);
}

std::string Translator::update_or_delete(const Query* query) {
  const int position = query->resultRelation;
  const RangeTblEntry* target = rt_fetch(position, query->rtable);
  const std::string table = relation(target);
  const std::string member = levels_.back().aliases.at(position - 1);
  Sources sources;
  bool is_apart = std::ranges::none_of(pg::items<RangeTblEntry>(query->rtable), &RangeTblEntry::lateral);
  for (Node* item : pg::items<Node>(query->jointree->fromlist)) is_apart &= take_out(item, position, sources);
  if (!is_apart) sources = {.items = pg::items<Node>(query->jointree->fromlist)};
  if (query->jointree->quals != nullptr) sources.conditions.push_back(query->jointree->quals);

  // A row's place changes when another session updates it, and such a row would be missed.
  core::Strings key = primary_key_of(target->relid);
  if (key.empty() && !is_apart && relations_.contains(target->relid))
    give_up("changing a table without a primary key through an outer join or APPLY");
  if (key.empty()) key = {"tableoid", "ctid"};

  core::Strings items;
  for (Node* item : sources.items) items.push_back(from_item(item));
  const std::string alias = is_apart ? member : 't' + std::to_string(++aliases_);
  core::Strings conditions;
  if (!is_apart) conditions.push_back('(' + listed(alias, key) + ") = (" + listed(member, key) + ')');
  if (query->limitCount != nullptr)
    conditions.push_back('(' + listed(alias, key) + ") IN (SELECT " + listed(member, key) + from_and_where(query) +
                         limits(query) + ')');
  // From here on its columns are read from the row that is changed, which the server reads again after a wait.
  levels_.back().aliases.at(position - 1) = alias;
  for (Node* condition : sources.conditions) conditions.push_back(term(condition).sql);

  const bool is_update = query->commandType == CMD_UPDATE;
  core::Strings assignments;
  for (const TargetEntry* entry : pg::items<TargetEntry>(is_update ? query->targetList : NIL)) {
    Node* value = node_of(entry->expr);
    // Babelfish adds the ROWVERSION to each UPDATE. On the subscriber a trigger renews it.
    if (entry->resjunk || type_of(PG(get_atttype(target->relid, entry->resno))).is_rowversion) continue;
    assignments.push_back(column_name(target->relid, entry->resno) + " = " +
                          (IsA(value, SetToDefault) ? "DEFAULT" : stored_value(value)));
  }
  if (is_update && assignments.empty()) give_up("an UPDATE that sets only variables");
  return (is_update ? "UPDATE " : "DELETE FROM ") + table + ' ' + alias +
         (is_update ? " SET " + core::join(assignments, ", ") : "") +
         (items.empty() ? "" : (is_update ? " FROM " : " USING ") + core::join(items, ", ")) +
         (conditions.empty() ? "" : " WHERE " + core::join(conditions, " AND ")) + returning(query);
}

}  // namespace ddlrepl::translate

// SELECT, INSERT, UPDATE and DELETE, and where their rows go.

#include "babelfish/translate/objects.hpp"
#include "babelfish/translate/routines/statements.hpp"
#include "pg/columns.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "parser/parsetree.h"
#include "utils/reltrigger.h"
}

namespace ddlrepl::translate::routines {
namespace {

std::vector<TargetEntry*> outputs_of(const Query* query) {
  std::vector<TargetEntry*> outputs =
      pg::items<TargetEntry>(query->commandType == CMD_SELECT ? query->targetList : query->returningList);
  std::erase_if(outputs, [](const TargetEntry* entry) { return entry->resjunk; });
  return outputs;
}

std::string column_at(std::size_t position) { return 'c' + std::to_string(position + 1); }

// T-SQL lets a result have columns without a name, and several with the same name.
std::string name_for(const TargetEntry* entry, const ResultColumns& earlier) {
  const std::string given = in_lower_case(pg::str(entry->resname));
  const std::string position = std::to_string(earlier.size() + 1);
  const bool is_unnamed = given.empty() || given == "?column?" || given.starts_with('@');
  const std::string name = pg::identifier(is_unnamed ? "column" + position : given);
  const bool is_taken = std::ranges::find(earlier, name, &ResultColumn::name) != earlier.end();
  return is_taken ? derived_name(given, '_' + position) : name;
}

Oid target_of(const Query* query) { return rt_fetch(query->resultRelation, query->rtable)->relid; }

bool has_triggers(const pg::OpenRelation& table) {
  for (int i = 0; table->trigdesc != nullptr && i < table->trigdesc->numtriggers; i++)
    if (!table->trigdesc->triggers[i].tgisinternal) return true;
  return false;
}

// Babelfish gets the old values for UPDATE ... OUTPUT by joining the table with itself. In a routine that often gives
// it the new ones instead, so there is no one answer to follow.
bool misreads_old_values(const Query* query) {
  if (query->commandType != CMD_UPDATE || query->returningList == NIL) return false;
  const auto is_old = [&](const RangeTblEntry* entry) {
    return entry->relid == target_of(query) && strcmp(entry->eref->aliasname, "deleted") == 0;
  };
  return std::ranges::any_of(pg::items<RangeTblEntry>(query->rtable), is_old);
}

SelectStmt* leftmost(SelectStmt* select) { return select->larg == nullptr ? select : leftmost(select->larg); }

}  // namespace

// A query with `list` as its select list, over the rows of a statement. Those are called r, and their columns c1, c2...
std::string StatementTranslator::rows_of(const Query* query, const std::string& list) {
  core::Strings names;
  while (names.size() < outputs_of(query).size()) names.push_back(column_at(names.size()));
  const std::string rows = "r (" + core::join(names, ", ") + ')';
  if (query->hasModifyingCTE) give_up("OUTPUT both into a table and to the client");
  const std::string sql = scope_.statement(query);
  if (query->commandType != CMD_SELECT) return "WITH " + rows + " AS (" + sql + ") SELECT " + list + " FROM r";
  return "SELECT " + list + " FROM (" + sql + ") " + rows + (row_limit_.empty() ? "" : " LIMIT " + row_limit_);
}

void StatementTranslator::expect_columns(const ResultColumns& columns) {
  if (scope_.is_trigger()) give_up("a result set from a trigger");
  ResultColumns& known = scope_.interface().columns;
  if (!known.empty() && known != columns) give_up("a result set that differs from an earlier one");
  known = columns;
}

std::string StatementTranslator::result_set(const Query* query) {
  ResultColumns columns;
  core::Strings list;
  for (const TargetEntry* entry : outputs_of(query)) {
    const Node* value = node_of(entry->expr);
    const std::string type = variable_type(PG(exprType(value)));
    list.push_back(scope_.value(scope_.stand_for("r." + column_at(list.size()), PG(exprType(value)))) + "::" + type);
    columns.push_back({name_for(entry, columns), type});
  }
  expect_columns(columns);
  return rows_of(query, core::join(list, ", "));
}

core::Strings StatementTranslator::assign_from_row(const Query* query, const std::vector<int>& targets) {
  const std::vector<TargetEntry*> outputs = outputs_of(query);
  if (outputs.size() != targets.size()) give_up("assigning more or fewer columns than there are variables");
  core::Strings code;
  for (std::size_t i = 0; i < targets.size(); i++) {
    Node* value = node_of(outputs[i]->expr);
    const std::string column = kRow + ('.' + column_at(i));
    const bool is_null = IsA(value, Const) && AS(Const, value)->constisnull;
    code.push_back(scope_.assignment(
        targets[i], is_null ? value : scope_.stand_for(column, PG(exprType(value)), PG(exprTypmod(value)))));
  }
  return code;
}

// Without a row, the variables keep their values.
core::Strings StatementTranslator::assign_last_row(const Query* query, const std::vector<int>& targets) {
  const std::string rows = counts_rows_ ? "*, count(*) OVER () AS n" : "*";
  core::Strings code{std::string("FOR ") + kRow + " IN " + rows_of(query, rows) + " LOOP END LOOP;", "IF FOUND THEN"};
  for (const std::string& assignment : assign_from_row(query, targets)) code.push_back("  " + assignment);
  code.emplace_back("END IF;");
  return code;
}

void StatementTranslator::note_target(Oid table, Effects& effects) {
  const LocalTables::Table* local = scope_.tables().find(table);
  if (local == nullptr ? !pg::is_table(table) : !local->is_writable)
    give_up("a change to " + (local == nullptr ? "the view " + pg::name_of(table).text() : local->name));
  if (!row_limit_.empty()) give_up("a change under SET ROWCOUNT");
  (local == nullptr               ? effects.writes
   : local->name.starts_with('@') ? effects.writes_variable
                                  : effects.writes_temporary) = true;
  if (local == nullptr) effects.spoils |= last_identity;
}

Step StatementTranslator::write(const Query* query) {
  const pg::OpenRelation table(target_of(query), AccessShareLock);
  const std::vector<FormData_pg_attribute> columns = pg::columns_of(table);
  const auto identity = std::ranges::find_if(columns, [](const auto& column) { return column.attidentity != '\0'; });
  const std::string sql = scope_.statement(query);
  if (!keeps_identity_ || query->commandType != CMD_INSERT || identity == columns.end())
    return counting(step({sql + ';'}), "ROW_COUNT");

  if (query->hasModifyingCTE) give_up("OUTPUT into a table with an identity, in a routine that reads the last one,");
  // The rows come back in the order in which they were inserted.
  Step result = counting(step({"WITH r (id) AS (" + sql + " RETURNING " + pg::identifier(NameStr(identity->attname)) +
                                   ") SELECT count(*) AS n, (array_agg(id))[count(*)] AS id INTO " + kRow + " FROM r;",
                               std::string(kIdentity) + " := coalesce(" + kRow + ".id, " + kIdentity + ");"}),
                         kRow + std::string(".n"));
  if (!has_triggers(table) && query->jointree->fromlist == NIL) result.effects.sets |= last_identity;
  return result;
}

Step StatementTranslator::select_into(SelectStmt* select, const std::string& text) {
  const std::string name = in_lower_case(std::exchange(leftmost(select)->intoClause, nullptr)->rel->relname);
  if (!name.starts_with('#') || name.starts_with("##")) give_up("SELECT INTO a table that is not a #table");
  const Query* query = analyzer_.analyze(node_of(select), text);
  const std::string rows = rows_of(query, "*");
  scope_.tables().add_for_result(name, query);
  Step result = counting(step({"INSERT INTO " + scope_.tables().find(name)->sql + ' ' + rows + ';'}), "ROW_COUNT");
  result.effects.writes_temporary = true;
  return result;
}

Step StatementTranslator::data_statement(Node* tree, const Statement& statement) {
  const std::string& text = statement.texts.at(0);
  if (auto* select = AS(SelectStmt, tree); select != nullptr && leftmost(select)->intoClause != nullptr)
    return select_into(select, text);
  const Query* query = analyzer_.analyze(tree, text);
  std::vector<const Query*> parts{query};
  for (const CommonTableExpr* named : pg::items<CommonTableExpr>(query->cteList))
    parts.push_back(AS(Query, named->ctequery));
  std::erase_if(parts, [](const Query* part) { return part->commandType == CMD_SELECT; });

  Step result;
  if (!statement.targets.empty()) {
    core::Strings code = assign_last_row(query, statement.targets);
    if (counts_rows_)
      code.insert(code.end() - 1, {std::string("  ") + kRowCount + " := " + kRow + ".n;", "ELSE",
                                   std::string("  ") + kRowCount + " := 0;"});
    result = step(code);
    result.effects.sets |= row_count;
  } else if (!outputs_of(query).empty()) {
    result = counting(step({"RETURN QUERY " + result_set(query) + ';'}), "ROW_COUNT");
    result.effects.returns_rows = true;
  } else {
    result = write(query);
  }
  for (const Query* part : parts) {
    note_target(target_of(part), result.effects);
    if (misreads_old_values(part)) give_up("UPDATE with OUTPUT of deleted");
    const bool hides_identity = part->commandType == CMD_INSERT && part->returningList != NIL;
    if (hides_identity && (scope_.source().mentions("scope_identity") || scope_.source().mentions("@@identity")))
      give_up("INSERT with OUTPUT, in a routine that reads the last identity,");
  }
  return result;
}

void StatementTranslator::add_sql(const Statement& statement, Steps& steps) {
  const std::string& text = statement.texts.at(0);
  for (Node* tree : analyzer_.parse(text)) {
    if (const auto* transaction = AS(TransactionStmt, tree))
      add_transaction(transaction, steps);
    else if (auto* option = AS(VariableSetStmt, tree))
      steps.push_back(counting(set_option(option, text), "0"));
    else if (IsA(tree, SelectStmt) || IsA(tree, InsertStmt) || IsA(tree, UpdateStmt) || IsA(tree, DeleteStmt))
      steps.push_back(data_statement(tree, statement));
    else
      steps.push_back(counting(table_statement(tree, text), "0"));
  }
}

}  // namespace ddlrepl::translate::routines

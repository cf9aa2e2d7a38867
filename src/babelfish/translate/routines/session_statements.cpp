// Transactions, SET options, and the statements that make, empty and drop tables.

#include "babelfish/translate/objects.hpp"
#include "babelfish/translate/routines/helpers.hpp"
#include "babelfish/translate/routines/statements.hpp"
#include "pg/sql.hpp"

namespace ddlrepl::translate::routines {
namespace {

constexpr std::string_view kOptionPrefix = "babelfishpg_tsql.";

bool is_temporary(const std::string& name) { return name.starts_with('#') && !name.starts_with("##"); }

}  // namespace

// A call is one transaction on the subscriber, so BEGIN and COMMIT only count. In a trigger, so does ROLLBACK: the
// trigger then ends with an error, as it does in T-SQL.
void StatementTranslator::add_transaction(const TransactionStmt* statement, Steps& steps) {
  Interface& interface = scope_.interface();
  interface.needs_context = true;
  const std::string count = kTranCount;
  Step result;
  if (statement->kind == TRANS_STMT_BEGIN || statement->kind == TRANS_STMT_START) {
    result = step({count + " := " + count + " + 1;"});
    result.effects.begins_transaction = has_transaction_ = true;
    result.effects.can_fail = false;
  } else if (statement->kind == TRANS_STMT_COMMIT) {
    result = step({count + " := " + helper("commit", scope_.support()) + '(' + count + ", " + kDoomed + ");"});
  } else if (statement->kind == TRANS_STMT_ROLLBACK) {
    result = step({count + " := " + helper("rollback", scope_.support()) + '(' + count + ");",
                   kDoomed + std::string(" := false;")});
  } else {
    give_up("SAVE TRANSACTION");
  }
  steps.push_back(counting(result, "0"));
  if (statement->kind != TRANS_STMT_ROLLBACK || scope_.is_trigger()) return;
  interface.rolls_back = true;
  steps.push_back(
      {.kind = Step::Kind::roll_back, .line = line_, .effects = {.can_fail = false}, .number = ++numbered_});
}

Step StatementTranslator::set_option(VariableSetStmt* statement, const std::string& text) {
  // A translation always behaves as if these were on.
  static const core::Strings kAlwaysOn{
      "ansi_nulls", "ansi_padding", "ansi_warnings", "arithabort", "concat_null_yields_null", "quoted_identifier"};
  Step result = step({});
  result.effects.can_fail = false;
  // PostgreSQL's default, READ COMMITTED, is also what Babelfish makes of READ UNCOMMITTED.
  if (statement->kind == VAR_SET_MULTI && in_lower_case(text).find("committed") != std::string::npos) return result;
  if (statement->kind != VAR_SET_VALUE) give_up("this SET");
  std::string name = in_lower_case(statement->name);
  if (name.starts_with(kOptionPrefix)) name.erase(0, kOptionPrefix.size());
  const std::string value = in_lower_case(pg::str(PG(ExtractSetVariableArgs(statement))));
  if (name == "xact_abort") {
    scope_.interface().needs_context = true;
    result.code = {kXactAbort + std::string(value == "on" ? " := true;" : " := false;")};
  } else if (name == "rowcount" && depth_ == 1 && value.find_first_not_of("0123456789") == std::string::npos) {
    row_limit_ = value == "0" ? "" : value;
  } else if (name != "nocount" && !(value == "on" && core::contains(kAlwaysOn, name))) {
    give_up("SET " + name + ' ' + value + (name == "rowcount" ? " here" : ""));
  }
  return result;
}

// A #table is there for the whole call, so dropping it only empties it.
Step StatementTranslator::table_statement(Node* tree, const std::string& text) {
  LocalTables& tables = scope_.tables();
  Step result = step({});
  const auto empty = [&](Oid table) {
    const LocalTables::Table* local = tables.find(table);
    if (local == nullptr) scope_.use_relation(table);
    note_target(table, result.effects);
    result.code.push_back("TRUNCATE " + (local == nullptr ? pg::qualified(pg::name_of(table)) : local->sql) +
                          " RESTART IDENTITY;");
  };
  if (const auto* create = AS(CreateStmt, tree); create != nullptr && is_temporary(create->relation->relname)) {
    tables.add_defined(in_lower_case(create->relation->relname), create, text);
  } else if (const auto* index = AS(IndexStmt, tree);
             index != nullptr && !index->unique && is_temporary(index->relation->relname)) {
    // The routine gives the same answers without it.
  } else if (const auto* truncate = AS(TruncateStmt, tree)) {
    for (const RangeVar* name : pg::items<RangeVar>(truncate->relations)) {
      Oid table = InvalidOid;
      analyzer_.in_tsql([&] { table = PG(RangeVarGetRelid(name, AccessShareLock, false)); });
      empty(table);
    }
  } else if (const auto* drop = AS(DropStmt, tree); drop != nullptr && drop->removeType == OBJECT_TABLE) {
    for (const List* names : pg::items<List>(drop->objects)) {
      const std::string name = strVal(llast(names));
      const Oid table = analyzer_.relation_named(name);
      if (!is_temporary(name) || (!OidIsValid(table) && !drop->missing_ok)) give_up("DROP TABLE " + name);
      if (OidIsValid(table)) empty(table);
    }
  } else {
    give_up(PG(CreateCommandName(tree)));
  }
  return result;
}

}  // namespace ddlrepl::translate::routines

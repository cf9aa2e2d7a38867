// The queries of views and routines. The columns of a subquery are called c1, c2 and so on.
//
// T-SQL takes strings that differ only in trailing blanks for equal. So a query groups, sorts and removes duplicates by
// keys of type bpchar, which does the same, and turns those back into text afterwards.

#include "babelfish/translate/translator.hpp"
#include "pg/relations.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "parser/parsetree.h"
}

namespace ddlrepl::translate {
namespace {

std::vector<Node*> outputs_of(const Query* query) {
  std::vector<Node*> outputs;
  for (const TargetEntry* entry : pg::items<TargetEntry>(query->targetList))
    if (!entry->resjunk) outputs.push_back(node_of(entry->expr));
  return outputs;
}

std::string column_name(std::size_t position) { return 'c' + std::to_string(position + 1); }

std::string column_list(std::size_t count) {
  core::Strings names;
  for (std::size_t i = 0; i < count; i++) names.push_back(column_name(i));
  return count == 0 ? "" : " (" + core::join(names, ", ") + ')';
}

std::string direction_of(const SortGroupClause* clause) {
  return std::string(built_in_operator(clause->sortop) == ">" ? " DESC" : "") +
         (clause->nulls_first ? " NULLS FIRST" : " NULLS LAST");
}

bool compares_rows(const Node* node) {
  const auto* operation = AS(SetOperationStmt, node);
  return operation != nullptr && (operation->op != SETOP_UNION || !operation->all || compares_rows(operation->larg) ||
                                  compares_rows(operation->rarg));
}

}  // namespace

std::string Translator::output(const Term& value, Oid collation) {
  if (!value.column.empty()) return value.column;
  if (value.type.family == Family::datetime) return "date_trunc('milliseconds', " + value.sql + ')';
  if (value.type.family == Family::money) return value.sql + "::" + value.type.unbounded_sql();
  return value.type.is_string() ? '(' + value.sql + "::text" + collate(collation) + ')' : value.sql;
}

std::string Translator::sort_list(const List* clauses, const List* targets, bool with_direction) {
  core::Strings keys;
  for (SortGroupClause* clause : pg::items<SortGroupClause>(clauses)) {
    Node* expression = PG(get_sortgroupclause_expr(clause, const_cast<List*>(targets)));
    const std::string key = sort_key(term(expression), collation_of(expression));
    // A bare number would be taken for the position of a column.
    const bool is_number = key.find_first_not_of("0123456789") == std::string::npos;
    keys.push_back(key + (is_number ? "::integer" : "") + (with_direction ? direction_of(clause) : ""));
  }
  return core::join(keys, ", ");
}

std::string Translator::limits(const Query* query) {
  std::string sql = query->limitOffset == nullptr ? "" : " OFFSET (" + term(query->limitOffset).sql + ')';
  if (query->limitCount == nullptr) return sql;
  return sql + " FETCH FIRST (" + term(query->limitCount).sql +
         (query->limitOption == LIMIT_OPTION_WITH_TIES ? ") ROWS WITH TIES" : ") ROWS ONLY");
}

std::string Translator::relation(const RangeTblEntry* entry) {
  if (std::optional<std::string> own = scope_ == nullptr ? std::nullopt : scope_->source_of(entry)) return *own;
  if (entry->rtekind == RTE_FUNCTION) return table_function(entry);
  if (entry->rtekind != RTE_RELATION || entry->tablesample != nullptr) give_up("this function or sample in FROM");
  relations_.insert(entry->relid);
  return pg::qualified(pg::name_of(entry->relid));
}

std::string Translator::from_item(Node* node) {
  if (const auto* join = AS(JoinExpr, node)) {
    const std::map<JoinType, const char*> words{
        {JOIN_INNER, " JOIN "}, {JOIN_LEFT, " LEFT JOIN "}, {JOIN_RIGHT, " RIGHT JOIN "}, {JOIN_FULL, " FULL JOIN "}};
    std::string sql = '(' + from_item(join->larg) + words.at(join->jointype);
    sql += from_item(join->rarg);
    return sql + " ON " + (join->quals == nullptr ? "true" : term(join->quals).sql) + ')';
  }
  const int position = AS(RangeTblRef, node)->rtindex;
  const RangeTblEntry* entry = rt_fetch(position, levels_.back().query->rtable);
  const std::string alias = ' ' + levels_.back().aliases.at(position - 1);
  const std::string lateral = entry->lateral ? "LATERAL (" : "(";
  if (entry->rtekind == RTE_RELATION) return relation(entry) + alias;
  if (entry->rtekind == RTE_CTE) return pg::identifier(entry->ctename) + alias;
  if (entry->rtekind == RTE_SUBQUERY)
    return lateral + select(entry->subquery) + ')' + alias + column_list(outputs_of(entry->subquery).size());
  if (entry->rtekind != RTE_VALUES) return relation(entry) + alias + column_list(list_length(entry->eref->colnames));
  core::Strings rows;
  for (const List* row : pg::items<List>(entry->values_lists)) {
    core::Strings values;
    for (Node* value : pg::items<Node>(row))
      values.push_back(output({term(value).sql, type_of(value)},
                              list_nth_oid(entry->colcollations, static_cast<int>(values.size()))));
    rows.push_back('(' + core::join(values, ", ") + ')');
  }
  return lateral + "VALUES " + core::join(rows, ", ") + ')' + alias + column_list(list_length(entry->coltypes));
}

// `keyed` is a query that gives the keys of the strings.
std::string Translator::select_from_keys(const Query* query, const std::string& keyed) {
  const std::vector<Node*> outputs = outputs_of(query);
  const std::string alias = 't' + std::to_string(++aliases_);
  Terms values;
  core::Strings list;
  for (Node* expression : outputs) {
    const std::string name = alias + '.' + column_name(values.size());
    const Type type = type_of(expression);
    if (type.family == Family::opaque) give_up("comparing values of type " + type.name());
    values.push_back(type.is_string() ? Term{fill("tsql.padded($1)", {{name}}), type} : Term{name, type, name});
    list.push_back(output(values.back(), collation_of(expression)));
  }
  core::Strings order;
  for (SortGroupClause* clause : pg::items<SortGroupClause>(query->sortClause)) {
    const int position = PG(get_sortgroupclause_tle(clause, query->targetList))->resno - 1;
    order.push_back(sort_key(values.at(position), collation_of(outputs.at(position))) + direction_of(clause));
  }
  return "SELECT " + core::join(list, ", ") + " FROM (" + keyed + ") " + alias + column_list(outputs.size()) +
         (order.empty() ? "" : " ORDER BY " + core::join(order, ", ")) + limits(query);
}

// The server converts the columns of each branch only when it plans, so that is done here.
std::string Translator::set_operation(Node* node, const SetOperationStmt* top, bool as_keys) {
  if (const auto* operation = AS(SetOperationStmt, node)) {
    const std::string left = set_operation(operation->larg, top, as_keys);
    const char* word = operation->op == SETOP_UNION ? "UNION" : operation->op == SETOP_EXCEPT ? "EXCEPT" : "INTERSECT";
    return '(' + left + ") " + word + (operation->all ? " ALL (" : " (") +
           set_operation(operation->rarg, top, as_keys) + ')';
  }
  const int position = AS(RangeTblRef, node)->rtindex;
  const std::string alias = levels_.back().aliases.at(position - 1);
  core::Strings list;
  for (Node* expression : outputs_of(rt_fetch(position, levels_.back().query->rtable)->subquery)) {
    const int number = static_cast<int>(list.size());
    const Type from = type_of(expression);
    const Type to = type_of(list_nth_oid(top->colTypes, number));
    const Oid collation = list_nth_oid(top->colCollations, number);
    const Term column{alias + '.' + column_name(list.size()), from};
    const Term value =
        convert(from.family == Family::character ? Term{fill("tsql.padded($1)", {column}), from} : column, to);
    list.push_back(!to.is_string() ? value.sql + "::" + to.unbounded_sql()
                   : as_keys       ? sort_key(value, collation)
                                   : output(value, collation));
  }
  return "SELECT " + core::join(list, ", ") + " FROM " + from_item(node);
}

std::string Translator::from_and_where(const Query* query) {
  core::Strings items;
  for (Node* item : pg::items<Node>(query->jointree->fromlist)) items.push_back(from_item(item));
  const std::string from = items.empty() ? "" : " FROM " + core::join(items, ", ");
  return query->jointree->quals == nullptr ? from : from + " WHERE " + term(query->jointree->quals).sql;
}

std::string Translator::plain_select(const Query* query) {
  std::string rest = from_and_where(query);
  core::Strings groups;
  for (SortGroupClause* clause : pg::items<SortGroupClause>(query->groupClause)) {
    Node* expression = PG(get_sortgroupclause_expr(clause, query->targetList));
    const Term value = term(expression);
    if (IsA(expression, Const) || value.type.family == Family::opaque) give_up("grouping by this value");
    groups.push_back(value.type.is_string() ? sort_key(value, collation_of(expression)) : value.sql);
    if (value.type.is_string()) levels_.back().grouped.emplace_back(expression, groups.back());
  }
  if (!groups.empty()) rest += " GROUP BY " + core::join(groups, ", ");
  levels_.back().sees_groups = true;
  if (query->havingQual != nullptr) rest += " HAVING " + term(query->havingQual).sql;

  const bool is_distinct = query->distinctClause != NIL;
  core::Strings list;
  for (Node* expression : outputs_of(query)) {
    const Term value = term(expression);
    const Oid collation = collation_of(expression);
    list.push_back(is_distinct && value.type.is_string() ? sort_key(value, collation) : output(value, collation));
  }
  if (is_distinct) return select_from_keys(query, "SELECT DISTINCT " + core::join(list, ", ") + rest);
  if (query->sortClause != NIL) rest += " ORDER BY " + sort_list(query->sortClause, query->targetList, true);
  return "SELECT " + core::join(list, ", ") + rest + limits(query);
}

std::string Translator::select(const Query* query) {
  if (query->groupingSets != NIL) give_up("ROLLUP, CUBE or GROUPING SETS");
  if (query->utilityStmt != nullptr || query->hasTargetSRFs || query->hasDistinctOn || query->rowMarks != NIL)
    give_up("this form of query");
  Level level{query};
  for (int i = 0; i < list_length(query->rtable); i++) level.aliases.push_back('t' + std::to_string(++aliases_));
  levels_.push_back(std::move(level));

  core::Strings definitions;
  for (const CommonTableExpr* named : pg::items<CommonTableExpr>(query->cteList))
    definitions.push_back(pg::identifier(named->ctename) + column_list(list_length(named->ctecolnames)) + " AS (" +
                          select(AS(Query, named->ctequery)) + ')');
  std::string sql = definitions.empty()
                        ? ""
                        : (query->hasRecursive ? "WITH RECURSIVE " : "WITH ") + core::join(definitions, ", ") + ' ';
  if (const auto* top = AS(SetOperationStmt, query->setOperations)) {
    const bool as_keys = compares_rows(query->setOperations) || query->sortClause != NIL;
    const std::string branches = set_operation(query->setOperations, top, as_keys);
    // A recursive query has to be a plain UNION.
    if (compares_rows(query->setOperations) && levels_.size() > 1 && levels_[levels_.size() - 2].query->hasRecursive)
      give_up("UNION without ALL in a recursive query");
    sql += as_keys ? select_from_keys(query, branches) : branches + limits(query);
  } else if (query->commandType == CMD_SELECT) {
    sql += plain_select(query);
  } else {
    sql += query->commandType == CMD_INSERT ? insert(query) : update_or_delete(query);
  }
  levels_.pop_back();
  return sql;
}

Term Translator::subquery(const SubLink* link) {
  const auto* query = AS(Query, link->subselect);
  const std::string sql = '(' + select(query) + ')';
  const Type type = type_of(node_of(link));
  if (link->subLinkType == EXISTS_SUBLINK) return {"(EXISTS " + sql + ')', type};
  const auto as_term = [&](const std::string& text, const Type& its_type) {
    return Term{its_type.family == Family::character ? fill("tsql.padded($1)", {{text}}) : text, its_type};
  };
  if (link->subLinkType == EXPR_SUBLINK) return as_term(sql, type);

  const auto* test = AS(OpExpr, link->testexpr);
  if (test == nullptr || (link->subLinkType != ANY_SUBLINK && link->subLinkType != ALL_SUBLINK))
    give_up("this form of subquery");
  const std::string alias = 't' + std::to_string(++aliases_);
  const Term value = term(static_cast<Node*>(linitial(test->args)));
  const Term member = with_placeholder(as_term(alias + ".c1", type_of(outputs_of(query).at(0))),
                                       static_cast<Node*>(lsecond(test->args)));
  const auto [left, right] = comparable(test->opno, test->inputcollid, value, member);
  return {'(' + left + ' ' + built_in_operator(test->opno) + (link->subLinkType == ANY_SUBLINK ? " ANY" : " ALL") +
              " (SELECT " + right + " FROM " + sql + ' ' + alias + " (c1)))",
          type};
}

}  // namespace ddlrepl::translate

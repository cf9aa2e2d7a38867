// Aggregates and window functions.

#include "pg/session.hpp"
#include "babelfish/translate/translator.hpp"

extern "C" {
#include "catalog/pg_aggregate.h"
}

namespace ddlrepl::translate {

// `invoke` writes a call from the name of a function and the text of its arguments.
Term Translator::finish_aggregate(Oid function, const Type& result, Oid collation, const Terms& arguments,
                                  const std::function<std::string(const std::string&, const std::string&)>& invoke) {
  const std::string name = built_in_function(function);
  const auto typed = [&](const std::string& sql) { return Term{sql + "::" + result.unbounded_sql(), result}; };
  const std::string all = joined(arguments);
  if (name == "count" || name == "count_big") return typed(invoke("count", arguments.empty() ? "*" : all));
  // These do not look at the values that they are given.
  static const core::Strings kPositional{"row_number", "rank", "dense_rank", "ntile",       "percent_rank",
                                         "cume_dist",  "lag",  "lead",       "first_value", "last_value"};
  if (core::contains(kPositional, name) || (name == "string_agg" && result.is_string()))
    return typed(invoke(name, all));

  const Type type = arguments.empty() ? Type{} : arguments.front().type;
  if (name == "min" || name == "max") {
    if (type.is_string())
      return {fill("tsql.padded($1)", {{invoke(name, sort_key(arguments.front(), collation))}}), result};
    if (type.is_number() || (type.family >= Family::date && type.family <= Family::datetimeoffset))
      return typed(invoke(name, all));
  }
  if (!type.is_number()) give_up("aggregate " + name + " of " + (arguments.empty() ? "nothing" : type.name()));
  if (name == "avg" && (result.is_integer() || result.family == Family::money)) {
    const bool is_money = result.family == Family::money;
    const std::string quotient = "div(" + invoke("sum", all) + (is_money ? " * 10000, " : ", ") + invoke("count", all);
    return typed(is_money ? '(' + quotient + ") * 0.0001)" : quotient + ')');
  }
  if (name == "sum" || name == "avg") return typed(invoke(name, all));
  // These take numbers, and have only another name.
  static const std::map<std::string, const char*> kStatistics{
      {"stdev", "stddev_samp"}, {"stdevp", "stddev_pop"}, {"var", "var_samp"}, {"varp", "var_pop"}};
  if (kStatistics.contains(name)) return typed(invoke(kStatistics.at(name), all));
  give_up("aggregate " + name);
}

Term Translator::aggregate(const Aggref* call) {
  if (call->agglevelsup > 0 || call->aggkind != AGGKIND_NORMAL || call->aggfilter != nullptr)
    give_up("this form of aggregate");
  // The stack of levels may move meanwhile, so no reference into it is held.
  const bool saw_groups = std::exchange(levels_.back().sees_groups, false);
  const bool is_distinct = call->aggdistinct != NIL;
  Terms arguments;
  for (const TargetEntry* entry : pg::items<TargetEntry>(call->args))
    if (!entry->resjunk) arguments.push_back(term(node_of(entry->expr)));
  const bool counts = built_in_function(call->aggfnoid).starts_with("count");
  if (is_distinct && counts) arguments.front().sql = sort_key(arguments.front(), call->inputcollid);
  if (is_distinct && !counts && (arguments.size() > 1 || call->aggorder != NIL)) give_up("this form of aggregate");
  const std::string order = call->aggorder == NIL ? "" : " ORDER BY " + sort_list(call->aggorder, call->args, true);
  levels_.back().sees_groups = saw_groups;
  return finish_aggregate(call->aggfnoid, type_of(node_of(call)), call->inputcollid, arguments,
                          [&](const std::string& name, const std::string& list) {
                            return name + (is_distinct ? "(DISTINCT " : "(") + list + order + ')';
                          });
}

std::string Translator::window(const WindowClause* window) {
  const List* targets = levels_.back().query->targetList;
  core::Strings words;
  if (window->partitionClause != NIL)
    words.push_back("PARTITION BY " + sort_list(window->partitionClause, targets, false));
  if (window->orderClause != NIL) words.push_back("ORDER BY " + sort_list(window->orderClause, targets, true));
  const int options = window->frameOptions;
  const auto has = [&](int option) { return (options & option) != 0; };
  if (!has(FRAMEOPTION_NONDEFAULT)) return core::join(words, " ");
  if (has(FRAMEOPTION_GROUPS | FRAMEOPTION_EXCLUSION) ||
      (has(FRAMEOPTION_RANGE) && has(FRAMEOPTION_START_OFFSET | FRAMEOPTION_END_OFFSET)))
    give_up("this frame of a window");
  const auto edge = [&](Node* offset, bool is_current, bool precedes) -> std::string {
    if (is_current) return "CURRENT ROW";
    return (offset == nullptr ? "UNBOUNDED" : term(offset).sql) + (precedes ? " PRECEDING" : " FOLLOWING");
  };
  words.push_back(
      (has(FRAMEOPTION_ROWS) ? "ROWS BETWEEN " : "RANGE BETWEEN ") +
      edge(window->startOffset, has(FRAMEOPTION_START_CURRENT_ROW), !has(FRAMEOPTION_START_OFFSET_FOLLOWING)));
  words.push_back("AND " +
                  edge(window->endOffset, has(FRAMEOPTION_END_CURRENT_ROW), has(FRAMEOPTION_END_OFFSET_PRECEDING)));
  return core::join(words, " ");
}

Term Translator::window_call(const WindowFunc* call) {
  if (call->aggfilter != nullptr) give_up("this form of aggregate");
  std::string over;
  for (const WindowClause* clause : pg::items<WindowClause>(levels_.back().query->windowClause))
    if (clause->winref == call->winref) over = ") OVER (" + window(clause) + ')';
  return finish_aggregate(call->winfnoid, type_of(node_of(call)), call->inputcollid, terms(call->args),
                          [&](const std::string& name, const std::string& list) { return name + '(' + list + over; });
}

}  // namespace ddlrepl::translate

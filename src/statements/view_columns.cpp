#include "statements/view_columns.hpp"

#include "pg/compat.hpp"
#include "pg/nodes.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "parser/analyze.h"
#include "parser/parsetree.h"
}

namespace ddlrepl::statements {
namespace {

// This is plain server code, for use inside a guard. `found` points to a list.
bool add_subqueries(Node* node, void* found) {
  auto* query = AS(Query, node);
  if (query == nullptr) return node != nullptr && pg::compat::walk(node, add_subqueries, found);
  List** queries = static_cast<List**>(found);
  *queries = lappend(*queries, query);
  for (int i = 1; i <= list_length(query->rtable); i++)
    add_subqueries(reinterpret_cast<Node*>(rt_fetch(i, query->rtable)->subquery), found);
  for (void* part : std::initializer_list<void*>{query->cteList, query->targetList, query->jointree})
    add_subqueries(static_cast<Node*>(part), found);
  return false;
}

// An error here is the one that the statement would raise, so its position has to be the same.
List* with_subqueries(Node* query, const Rewrite& rewrite) {
  const std::string source = rewrite.text_in_place();
  return pg::guarded([&] {
    ParseState* state = make_parsestate(nullptr);
    state->p_sourcetext = source.c_str();
    void* analyzed =
        IsA(query, Query) ? static_cast<void*>(query) : transformStmt(state, static_cast<Node*>(copyObjectImpl(query)));
    List* queries = NIL;
    add_subqueries(static_cast<Node*>(analyzed), static_cast<void*>(&queries));
    return queries;
  });
}

bool has_columns_by_version(const RangeTblEntry* source) {
  if (source->rtekind == RTE_FUNCTION) return list_length(source->eref->colnames) > 1;
  return source->rtekind == RTE_RELATION && (source->relid < FirstNormalObjectId ||
                                             OidIsValid(PG(getExtensionOfObject(RelationRelationId, source->relid))));
}

bool is_any_of(const core::Tokens& tokens, std::size_t at, const core::Strings& words) {
  return at < tokens.size() && core::contains(words, tokens[at].word);
}

std::string reference_to(const Query* query, const Var* column, const char* name) {
  const RangeTblEntry* source = rt_fetch(column->varnosyn, query->rtable);
  const bool is_unnamed = source->alias == nullptr && (source->rtekind == RTE_JOIN || source->rtekind == RTE_SUBQUERY);
  return (is_unnamed ? "" : pg::identifier(source->eref->aliasname) + '.') + pg::identifier(name);
}

// The columns that a * stands for have its location. Those of the short form TABLE have none.
void spell_out_stars(const Query* query, Rewrite& rewrite) {
  const core::Tokens& tokens = rewrite.tokens();
  std::map<int, core::Strings> by_location;
  for (const TargetEntry* entry : pg::items<TargetEntry>(query->targetList))
    if (const auto* column = AS(Var, entry->expr); column != nullptr && column->varlevelsup == 0 && !entry->resjunk)
      by_location[column->location].push_back(reference_to(query, column, entry->resname));
  for (const auto& [location, columns] : by_location) {
    const std::string list = core::join(columns, ", ");
    if (location < 0) {
      if (std::ranges::count(tokens, "table", &core::Token::word) == 1 && list_length(query->rtable) == 1)
        rewrite.replace(tokens.at(core::find_word(tokens, "table")).span, "SELECT " + list + " FROM");
      continue;
    }
    const std::size_t first = rewrite.token_at(location);
    std::size_t last = first;
    while (is_any_of(tokens, last + 1, {"."})) last += 2;
    if (is_any_of(tokens, last, {"*"}) && is_any_of(tokens, last + 1, {",", "from"}))
      rewrite.replace({tokens[first].span.begin, tokens[last].span.end}, ' ' + list + ' ');
  }
}

// The same for (f()).*, where the function is the server's or an extension's. The call is repeated for each field, as
// the server does it.
void spell_out_fields(const Query* query, Rewrite& rewrite) {
  const core::Tokens& tokens = rewrite.tokens();
  std::map<int, core::Strings> by_location;
  for (const TargetEntry* entry : pg::items<TargetEntry>(query->targetList)) {
    const auto* field = AS(FieldSelect, entry->expr);
    const auto* call = field == nullptr || entry->resjunk ? nullptr : AS(FuncExpr, field->arg);
    if (call != nullptr && call->location >= 0 &&
        (call->funcid < FirstNormalObjectId || OidIsValid(PG(getExtensionOfObject(ProcedureRelationId, call->funcid)))))
      by_location[call->location].push_back(pg::identifier(entry->resname));
  }
  for (const auto& [location, fields] : by_location) {
    const std::size_t first = rewrite.token_at(location) - 1;
    if (!is_any_of(tokens, first, {"("})) continue;
    std::size_t last = first;
    for (int depth = 1; depth > 0 && ++last < tokens.size();)
      depth += static_cast<int>(tokens[last].word == "(") - static_cast<int>(tokens[last].word == ")");
    if (!is_any_of(tokens, last + 1, {"."}) || !is_any_of(tokens, last + 2, {"*"})) continue;
    const std::string call = rewrite.text_of({tokens[first].span.begin, tokens[last].span.end});
    rewrite.replace(tokens[last + 2].span, core::join(fields, ", " + call + '.') + ' ');
  }
}

// A bare true or false is called "bool" before PostgreSQL 15, and "?column?" from then on.
void name_boolean_constants(const Query* query, Rewrite& rewrite) {
  const core::Tokens& tokens = rewrite.tokens();
  for (const TargetEntry* entry : pg::items<TargetEntry>(query->targetList)) {
    const auto* constant = AS(Const, entry->expr);
    if (constant == nullptr || constant->location < 0 || entry->resjunk) continue;
    const std::size_t at = rewrite.token_at(constant->location);
    if (is_any_of(tokens, at, {"true", "false"}) && is_any_of(tokens, at - 1, {"select", "distinct", ","}) &&
        (at + 1 == tokens.size() || is_any_of(tokens, at + 1, {",", ")", "from", "where", "union", "with"})))
      rewrite.replace(tokens[at].span, tokens[at].word + " AS " + pg::identifier(entry->resname));
  }
}

}  // namespace

void spell_out_view_columns(Node* query, Rewrite& rewrite) {
  const auto matters = [](const core::Token& token) {
    return core::contains({"*", "table", "true", "false"}, token.word);
  };
  if (std::ranges::none_of(rewrite.tokens(), matters)) return;
  for (const Query* part : pg::items<Query>(with_subqueries(query, rewrite))) {
    if (part->commandType != CMD_SELECT) continue;
    if (std::ranges::any_of(pg::items<RangeTblEntry>(part->rtable), has_columns_by_version))
      spell_out_stars(part, rewrite);
    spell_out_fields(part, rewrite);
    name_boolean_constants(part, rewrite);
  }
}

}  // namespace ddlrepl::statements

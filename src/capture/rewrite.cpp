#include "capture/rewrite.hpp"

#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "pg/statements.hpp"

extern "C" {
#include "nodes/nodeFuncs.h"
#include "parser/parse_type.h"
#include "parser/parser.h"
}

namespace ddlrepl::capture {
namespace {

bool is_computed(const List* values) {
  const auto nodes = pg::items<Node>(values);
  return std::any_of(nodes.begin(), nodes.end(), [](Node* n) { return !IsA(n, A_Const) && !IsA(n, ColumnRef); });
}

}  // namespace

Rewrite::Rewrite(Node* tree, std::string text, std::size_t offset) : text_(std::move(text)), offset_(offset) {
  if (Node* explained = pg::unwrap_explain(tree); explained != tree) {
    tree = explained;
    if (AS(CreateTableAsStmt, tree)->objtype == OBJECT_MATVIEW)
      edits_.push_back({{0, tokens().at(core::find_word(tokens(), "create")).span.begin}, ""});
  }
  read_roles(tree);
  if (auto* s = AS(IndexStmt, tree); s != nullptr && s->concurrent) replace_word("concurrently", "");
  if (auto* s = AS(RefreshMatViewStmt, tree); s != nullptr && s->concurrent) replace_word("concurrently", "");
  if (auto* s = AS(AlterTableStmt, tree))
    for (const AlterTableCmd* command : pg::items<AlterTableCmd>(s->cmds)) read_table_command(command);
  if (auto* s = IsA(tree, CreateForeignTableStmt) ? &AS(CreateForeignTableStmt, tree)->base : AS(CreateStmt, tree)) {
    note_bound(s->partbound, s->relation);
    for (Node* element : pg::items<Node>(s->tableElts))
      if (auto* like = AS(TableLikeClause, element))
        like_sources_.push_back(PG(RangeVarGetRelid(like->relation, NoLock, true)));
  }
  if (auto* s = AS(CreateFunctionStmt, tree)) {
    note_settings(s->options);
    resolve_column_type(s->returnType);
    for (const FunctionParameter* parameter : pg::items<FunctionParameter>(s->parameters))
      resolve_column_type(parameter->argType);
  }
  if (auto* s = AS(AlterFunctionStmt, tree)) note_settings(s->actions);
  if (auto* s = AS(AlterRoleSetStmt, tree); s != nullptr && s->setstmt->kind == VAR_SET_CURRENT)
    from_current_.emplace_back(s->setstmt->name);
  if (auto* s = AS(CreateRoleStmt, tree)) note_password(s->options, s->role);
  if (auto* s = AS(AlterRoleStmt, tree))
    note_password(s->options, s->role->rolename != nullptr ? s->role->rolename : PG(get_rolespec_name(s->role)));
}

const core::Tokens& Rewrite::tokens() {
  if (!tokens_) tokens_ = pg::scan(text_);
  return *tokens_;
}

std::size_t Rewrite::token_at(int location) { return core::token_at(tokens(), location - offset_); }

void Rewrite::replace_word(const char* word, const std::string& text) {
  edits_.push_back({tokens().at(core::find_word(tokens(), word)).span, text});
}

void Rewrite::read_table_command(const AlterTableCmd* command) {
  if (command->subtype == AT_ChangeOwner) resolve_session_user(PG(lappend(NIL, command->newowner)));
  const auto* partition = AS(PartitionCmd, command->def);
  if (partition == nullptr) return;
  note_bound(partition->bound, partition->name);
  if (partition->concurrent || command->subtype == AT_DetachPartitionFinalize) {
    edits_.push_back({tokens().back().span, ""});  // CONCURRENTLY or FINALIZE
    detached_ = partition->name;
  }
}

void Rewrite::read_roles(Node* tree) {
  const auto one = [&](RoleSpec* role) { resolve_session_user(PG(lappend(NIL, role))); };
  const auto in_options = [&](const List* options) {
    for (const DefElem* option : pg::items<DefElem>(options)) resolve_session_user(AS(List, option->arg));
  };
  if (auto* s = AS(GrantStmt, tree)) resolve_session_user(s->grantees), one(s->grantor);
  if (auto* s = AS(GrantRoleStmt, tree)) resolve_session_user(s->grantee_roles), one(s->grantor);
  if (auto* s = AS(AlterOwnerStmt, tree)) one(s->newowner);
  if (auto* s = AS(CreatePolicyStmt, tree)) resolve_session_user(s->roles);
  if (auto* s = AS(AlterPolicyStmt, tree)) resolve_session_user(s->roles);
  if (auto* s = AS(DropOwnedStmt, tree)) resolve_session_user(s->roles);
  if (auto* s = AS(ReassignOwnedStmt, tree)) resolve_session_user(s->roles), one(s->newrole);
  if (auto* s = AS(AlterTableMoveAllStmt, tree)) resolve_session_user(s->roles);
  if (auto* s = AS(CreateRoleStmt, tree)) in_options(s->options);
  if (auto* s = AS(AlterRoleStmt, tree)) in_options(s->options), one(s->role);
  if (auto* s = AS(AlterRoleSetStmt, tree)) one(s->role);
  if (auto* s = AS(AlterDefaultPrivilegesStmt, tree)) in_options(s->options), resolve_session_user(s->action->grantees);
  if (auto* s = AS(CreateSchemaStmt, tree)) {
    one(s->authrole);
    for (Node* element : pg::items<Node>(s->schemaElts)) read_roles(element);
  }
}

void Rewrite::resolve_session_user(const List* roles) {
  for (Node* node : pg::items<Node>(roles))
    if (auto* role = AS(RoleSpec, node); role != nullptr && role->roletype == ROLESPEC_SESSION_USER)
      edits_.push_back({tokens().at(token_at(role->location)).span, pg::identifier(pg::role_name(GetSessionUserId()))});
}

// table.column%TYPE: the table may be temporary.
void Rewrite::resolve_column_type(const TypeName* type) {
  if (type == nullptr || !type->pct_type || list_length(type->names) < 2) return;
  const std::size_t first = token_at(type->location);
  const core::Span span{tokens().at(first).span.begin, tokens().at(core::find_word(tokens(), "%", first) + 1).span.end};
  const auto known = [&](const core::Edit& edit) { return edit.span.begin == span.begin; };
  if (std::any_of(edits_.begin(), edits_.end(), known)) return;  // RETURNS TABLE holds it twice
  const char* name = pg::guarded([&]() -> char* {
    List* table_name = list_truncate(list_copy(type->names), list_length(type->names) - 1);
    const Oid table = RangeVarGetRelid(makeRangeVarFromNameList(table_name), NoLock, true);
    const AttrNumber column = get_attnum(table, strVal(llast(type->names)));
    return column == InvalidAttrNumber ? nullptr : format_type_be_qualified(get_atttype(table, column));
  });
  if (name != nullptr) edits_.push_back({span, name});
}

void Rewrite::note_bound(const PartitionBoundSpec* bound, const RangeVar* partition) {
  if (bound == nullptr ||
      !(is_computed(bound->listdatums) || is_computed(bound->lowerdatums) || is_computed(bound->upperdatums)))
    return;
  const std::size_t keyword = token_at(bound->location);  // the IN or FROM after FOR VALUES
  std::size_t last = core::closing_parenthesis(tokens(), keyword);
  if (bound->upperdatums != NIL) last = core::closing_parenthesis(tokens(), last);
  bound_ = {tokens().at(keyword - 2).span.begin, tokens().at(last).span.end};
  partition_ = partition;
}

void Rewrite::note_password(const List* options, const std::string& role) {
  for (const DefElem* option : pg::items<DefElem>(options)) {
    if (strcmp(option->defname, "password") != 0 || option->arg == nullptr) continue;
    const std::size_t value = core::find_word(tokens(), "password", token_at(option->location)) + 1;
    const bool escaped = value + 2 < tokens().size() && tokens()[value + 1].word == "uescape";
    password_ = {tokens().at(value).span.begin, tokens().at(value + (escaped ? 2 : 0)).span.end};
    password_owner_ = role;
  }
}

void Rewrite::note_settings(const List* options) {
  for (const DefElem* option : pg::items<DefElem>(options))
    if (auto* set = AS(VariableSetStmt, option->arg); set != nullptr && set->kind == VAR_SET_CURRENT)
      from_current_.emplace_back(set->name);
}

std::string Rewrite::shown() const { return password_ ? core::edited(text_, {{*password_, "'********'"}}) : text_; }

std::string Rewrite::replayed() const {
  std::vector<core::Edit> edits = edits_;
  if (password_) edits.push_back({*password_, pg::literal(pg::password_verifier(password_owner_))});
  if (bound_) {
    const Oid partition = PG(RangeVarGetRelid(partition_, NoLock, true));
    const auto bounds = pg::query_column("SELECT pg_get_expr(relpartbound, oid) FROM pg_class WHERE oid = $1::oid",
                                         {std::to_string(partition)});
    if (!bounds.empty()) edits.push_back({*bound_, bounds[0]});
  }
  return core::edited(text_, edits);
}

bool parsed_with_conforming_strings(Node* tree, const std::string& text) {
  const bool current = standard_conforming_strings;
  if (text.find('\\') == std::string::npos || IsA(tree, CreateTableAsStmt) || IsA(tree, ExplainStmt)) return current;
  for (const bool candidate : {current, !current}) {
    const pg::Swap<bool> strings(standard_conforming_strings, candidate);
    try {
      const auto statements = pg::parse(text);
      if (statements.size() == 1 && PG(equal(statements[0]->stmt, tree))) return candidate;
    } catch (const pg::Error& error) {
      // The raw parser holds nothing that would need a rollback.
      if (error.data().sqlerrcode == ERRCODE_QUERY_CANCELED) throw;
    }
  }
  return current;
}

}  // namespace ddlrepl::capture

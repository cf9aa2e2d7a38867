#include "statements/rewrite.hpp"

#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "statements/operations.hpp"

extern "C" {
#include "parser/parser.h"
}

namespace ddlrepl::statements {
namespace {

bool is_computed(const List* values) {
  const auto nodes = pg::items<Node>(values);
  return std::any_of(nodes.begin(), nodes.end(), [](Node* n) { return !IsA(n, A_Const) && !IsA(n, ColumnRef); });
}

}  // namespace

Rewrite::Rewrite(Node* tree, std::string text, std::size_t offset) : text_(std::move(text)), offset_(offset) {
  const Operations& operations = operations_for(tree);
  // Replay acts as the author, but the session's user is the subscription's owner.
  for (const RoleSpec* role : operations.roles(tree))
    if (role->roletype == ROLESPEC_SESSION_USER)
      replace(tokens().at(token_at(role->location)).span, pg::identifier(pg::role_name(GetSessionUserId())));
  operations.resolve_text(tree, *this);
}

const core::Tokens& Rewrite::tokens() {
  if (!tokens_) tokens_ = pg::scan(text_);
  return *tokens_;
}

std::size_t Rewrite::token_at(int location) { return core::token_at(tokens(), location - offset_); }

void Rewrite::replace(const core::Span& span, const std::string& text) {
  if (std::ranges::none_of(edits_, [&](const core::Edit& edit) { return edit.span.begin == span.begin; }))
    edits_.push_back({span, text});
}

void Rewrite::remove_word(const char* word) { replace(tokens().at(core::find_word(tokens(), word)).span, ""); }

void Rewrite::resolve_bound(const PartitionBoundSpec* bound, const RangeVar* partition) {
  if (bound == nullptr ||
      !(is_computed(bound->listdatums) || is_computed(bound->lowerdatums) || is_computed(bound->upperdatums)))
    return;
  const std::size_t keyword = token_at(bound->location);  // the IN or FROM after FOR VALUES
  std::size_t last = core::closing_parenthesis(tokens(), keyword);
  if (bound->upperdatums != NIL) last = core::closing_parenthesis(tokens(), last);
  bound_ = {tokens().at(keyword - 2).span.begin, tokens().at(last).span.end};
  partition_ = partition;
}

void Rewrite::resolve_password(const List* options, const std::string& role) {
  for (const DefElem* option : pg::items<DefElem>(options)) {
    if (strcmp(option->defname, "password") != 0 || option->arg == nullptr) continue;
    const std::size_t value = core::find_word(tokens(), "password", token_at(option->location)) + 1;
    const bool escaped = value + 2 < tokens().size() && tokens()[value + 1].word == "uescape";
    password_ = {tokens().at(value).span.begin, tokens().at(value + (escaped ? 2 : 0)).span.end};
    password_owner_ = role;
  }
}

void Rewrite::note_setting(const VariableSetStmt* set) {
  if (set != nullptr && set->kind == VAR_SET_CURRENT) from_current_.emplace_back(set->name);
}

std::string Rewrite::shown() const { return password_ ? core::edited(text_, {{*password_, "'********'"}}) : text_; }

std::vector<core::Command> Rewrite::replayed() const {
  std::vector<core::Edit> edits = edits_;
  if (password_) edits.push_back({*password_, pg::literal(pg::password_verifier(password_owner_))});
  if (bound_) {
    const Oid partition = PG(RangeVarGetRelid(partition_, NoLock, true));
    const auto bounds = pg::query_column("SELECT pg_get_expr(relpartbound, oid) FROM pg_class WHERE oid = $1::oid",
                                         {std::to_string(partition)});
    if (!bounds.empty()) edits.push_back({*bound_, bounds[0]});
  }
  return {{core::edited(text_, edits)}};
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

}  // namespace ddlrepl::statements

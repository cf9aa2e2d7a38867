#include "catalog/passwords.hpp"

#include "core/tsql_text.hpp"
#include "pg/nodes.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"

namespace ddlrepl::catalog {
namespace {

// ddlrepl has written the verifier itself, as one plain string. An empty one removes the password, and stays.
std::string without_verifier(const std::string& sql) {
  const core::Tokens tokens = pg::scan(sql);
  for (std::size_t i = 2; i + 1 < tokens.size(); i++) {
    const std::string_view value = tokens[i + 1].span.in(sql);
    if (tokens[i].word != "password" || !value.ends_with('\'') || value == "''") continue;
    const bool may_be_name = core::contains({"role", "user", "group", "admin", ","}, tokens[i - 2].word);
    const std::size_t first = tokens[i - 1].word == "encrypted" && !may_be_name ? i - 1 : i;
    return core::edited(sql, {{{tokens[first].span.begin, tokens[i + 1].span.end}, ""}});
  }
  return sql;
}

// An ordinary role may change its own password, but may not run such a statement.
bool alters_nothing(const std::string& sql) {
  const std::vector<RawStmt*> statements = pg::parse(sql);
  const auto* alter = statements.size() == 1 ? AS(AlterRoleStmt, statements.front()->stmt) : nullptr;
  return alter != nullptr && alter->options == NIL;
}

// Nothing if the steps hold no verifier.
std::optional<std::vector<core::Command>> without_verifiers(const std::vector<core::Command>& steps) {
  const pg::PlainSql settings;
  std::vector<core::Command> bare;
  bool has_any = false;
  for (const core::Command& step : steps) {
    core::Command stripped = step;
    // A login must be given a password, and the server takes an empty one for none.
    if (step.is_tsql() && core::is_word(core::tsql::scan(step.sql), 1, "login"))
      stripped.sql = core::tsql::with_password(step.sql, "", true);
    if (!step.is_tsql()) stripped.sql = without_verifier(step.sql);
    const bool has_one = stripped.sql != step.sql;
    has_any |= has_one;
    if (!has_one || step.is_tsql() || !alters_nothing(stripped.sql)) bare.push_back(std::move(stripped));
  }
  return has_any ? std::optional(bare) : std::nullopt;
}

}  // namespace

void withhold_passwords(core::Event& event, const Publications& publications) {
  auto* change = std::get_if<core::RoleChange>(&event.context.body);
  core::PublicationNames& audience = event.context.publications;
  core::PublicationNames without;
  for (const Publication& publication : publications)
    if (!publication.passwords && core::contains(audience, publication.name)) without.push_back(publication.name);
  if (change == nullptr || without.empty()) return;
  const auto bare = without_verifiers(change->steps);
  if (!bare) return;
  if (without.size() == audience.size()) change->steps = *bare;
  if (bare->empty())
    std::erase_if(audience, [&](const std::string& name) { return core::contains(without, name); });
  else if (without.size() < audience.size())
    for (const std::string& name : without) event.hidden[name].steps = bare;
}

}  // namespace ddlrepl::catalog

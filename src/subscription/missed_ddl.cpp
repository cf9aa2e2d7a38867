#include "subscription/missed_ddl.hpp"

#include "catalog/definition.hpp"
#include "core/printed_sql.hpp"
#include "pg/sql.hpp"
#include "store/extension.hpp"

namespace ddlrepl::subscription {
namespace {

bool has_any(const std::string& sql, std::initializer_list<const char*> clauses) {
  return std::ranges::any_of(clauses, [&](const char* clause) { return sql.find(clause) != std::string::npos; });
}

// ddlrepl itself sets replica identities and suspends triggers, and partitions may be arranged in another way here.
bool may_differ(const std::string& tie, bool comes_back) {
  if (tie.starts_with("GRANT ") || (tie.starts_with("ALTER ") && has_any(tie, {" OWNER TO "}))) return !comes_back;
  return tie.starts_with("ALTER TABLE ") &&
         has_any(tie, {" REPLICA IDENTITY ", " ENABLE ALWAYS ", " DISABLE TRIGGER ", " ATTACH PARTITION "});
}

// Roles are named after TO, and a policy's are sorted.
std::string with_stand_ins(const std::string& sql, const pg::Rows& mappings) {
  const std::size_t to = sql.find(" TO ");
  if (to == std::string::npos) return sql;
  const std::size_t begin = to + strlen(" TO ");
  const std::size_t end = std::min({sql.find(" USING (", begin), sql.find(" WITH ", begin), sql.size()});
  std::set<std::string> roles;
  for (const std::string& role : core::split(sql.substr(begin, end - begin), ", ")) {
    const auto mapping = std::ranges::find(mappings, role, [](const core::Strings& row) { return row[0]; });
    roles.insert(mapping == mappings.end() ? role : (*mapping)[1]);
  }
  return sql.substr(0, begin) + core::join({roles.begin(), roles.end()}, ", ") + sql.substr(end);
}

// From 18 on, NOT NULL has a name, which a table may have got from its parent or from LIKE.
std::string without_names_of_not_null(std::string sql) {
  for (std::size_t at = 0; (at = sql.find(" CONSTRAINT ", at)) != std::string::npos; at++) {
    const std::size_t end = sql.find(' ', at + strlen(" CONSTRAINT "));
    if (end != std::string::npos && sql.compare(end, strlen(" NOT NULL"), " NOT NULL") == 0) sql.erase(at, end - at);
  }
  return sql;
}

pg::Rows role_mappings() {
  const store::OwnTablesAccess access;
  return pg::query(
      "SELECT quote_ident(publisher_name), quote_ident(local_name) FROM ddlrepl.mappings WHERE kind = 'role'");
}

}  // namespace

void require_publishers_definition(const core::TableChange& table, Oid oid, bool comes_back) {
  const catalog::TableDefinition defined = catalog::define_table(oid);
  core::Strings here = defined.table;
  for (const core::Strings& ties : {defined.parents, defined.foreign_keys, defined.surroundings})
    here.insert(here.end(), ties.begin(), ties.end());
  const auto is_here = [&](const std::string& sql) {
    return std::ranges::any_of(here, [&](const std::string& own) {
      return core::same_sql(sql, own) || core::same_sql(sql, without_names_of_not_null(own));
    });
  };
  const auto refuse = [&](const std::string& sql) {
    pg::fail({.sqlstate = ERRCODE_INVALID_TABLE_DEFINITION,
              .text = "table " + pg::quoted(table.name.text()) +
                      " is entering the subscription, and differs from the publisher's",
              .hint = "Drop it here, and it will be created.  To keep it as it is, skip the event.",
              .detail = "The publisher has: " + sql});
  };
  for (const std::string& sql : table.definition)
    if (!is_here(sql)) refuse(sql);
  for (const std::string& tie : table.ties)
    if (!may_differ(tie, comes_back) && !is_here(tie) && !is_here(with_stand_ins(tie, role_mappings()))) refuse(tie);
}

}  // namespace ddlrepl::subscription

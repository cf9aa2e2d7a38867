#include "subscription/missed_ddl.hpp"

#include "catalog/definition.hpp"
#include "core/entering_tables.hpp"
#include "core/printed_sql.hpp"
#include "pg/relations.hpp"
#include "pg/sql.hpp"
#include "store/extension.hpp"
#include "subscription/following.hpp"
#include "subscription/notes.hpp"

extern "C" {
#include "common/hashfn.h"
}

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

core::Strings all_of(const catalog::TableDefinition& defined) {
  core::Strings statements = defined.table;
  for (const core::Strings& ties : {defined.parents, defined.foreign_keys, defined.surroundings})
    statements.insert(statements.end(), ties.begin(), ties.end());
  return statements;
}

bool is_same(const std::string& theirs, const std::string& ours) {
  return core::same_sql(theirs, ours) || core::same_sql(theirs, without_names_of_not_null(ours));
}

[[noreturn]] void refuse(const core::OutcomeReport& report) {
  pg::fail({.sqlstate = ERRCODE_INVALID_TABLE_DEFINITION,
            .text = report.text,
            .hint = report.hint,
            .detail = report.detail});
}

// The publisher does not tell of a foreign key that leads out of the scope.
bool leads_out_of_subscription(const ObjectAddress& part) {
  const auto* key =
      part.classId == ConstraintRelationId ? pg::cached<Form_pg_constraint>(CONSTROID, part.objectId) : nullptr;
  return key != nullptr && OidIsValid(key->confrelid) &&
         std::ranges::none_of(pg::with_descendants_and_ancestors(key->confrelid),
                              [](Oid member) { return following(my_subscription().oid, member).active(); });
}

// What the table has here and not on the publisher, by a hash that stays the same when the table is renamed.
std::map<uint32, std::string> surplus_of(const core::TableChange& table, Oid oid) {
  core::Strings theirs = table.definition;
  const pg::Rows mappings = role_mappings();
  for (const std::string& tie : table.ties) core::add_all(theirs, {tie, with_stand_ins(tie, mappings)});
  catalog::TableDefinition defined = catalog::define_table(oid, leads_out_of_subscription);
  defined.parents.clear();
  std::map<uint32, std::string> surplus;
  for (const std::string& sql : all_of(defined)) {
    if (may_differ(sql, true) || std::ranges::any_of(theirs, [&](const std::string& one) { return is_same(one, sql); }))
      continue;
    const std::string nameless = core::without_table_name(sql, pg::qualified(pg::name_of(oid)));
    surplus[hash_bytes(reinterpret_cast<const unsigned char*>(nameless.data()), static_cast<int>(nameless.size()))] =
        sql;
  }
  return surplus;
}

}  // namespace

void require_publishers_definition(const core::TableChange& table, Oid oid, bool comes_back) {
  const core::Strings here = all_of(catalog::define_table(oid));
  const auto is_here = [&](const std::string& sql) {
    return std::ranges::any_of(here, [&](const std::string& own) { return is_same(sql, own); });
  };
  const auto refuse_lack = [&](const std::string& sql) {
    refuse(core::report_lacking_part(pg::quoted(table.name.text()), sql));
  };
  for (const std::string& sql : table.definition)
    if (!is_here(sql)) refuse_lack(sql);
  for (const std::string& tie : table.ties)
    if (!may_differ(tie, comes_back) && !is_here(tie) && !is_here(with_stand_ins(tie, role_mappings())))
      refuse_lack(tie);
}

void note_own_parts(const core::TableChange& table, Oid oid) {
  for (const auto& [hash, sql] : surplus_of(table, oid))
    add_note(my_subscription().oid, NoteKind::own_part, {oid, hash});
}

void require_no_lost_parts(const core::TableChange& table, Oid oid, bool is_approved) {
  std::map<uint32, std::string> surplus;
  if (!is_approved) surplus = surplus_of(table, oid);
  for (const Note& note : notes_of(my_subscription().oid, NoteKind::own_part)) {
    if (note.object == oid) surplus.erase(note.number);
    if (note.object == oid || !pg::is_table(note.object)) remove_note(note);
  }
  if (!surplus.empty()) refuse(core::report_lost_part(pg::quoted(table.name.text()), surplus.begin()->second));
}

}  // namespace ddlrepl::subscription

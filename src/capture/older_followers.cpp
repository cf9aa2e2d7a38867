#include "capture/older_followers.hpp"

#include "core/newer_sql.hpp"
#include "pg/relations.hpp"
#include "pg/sql.hpp"
#include "store/empty_tables.hpp"
#include "store/extension.hpp"

extern "C" {
#include "replication/slot.h"
}

namespace ddlrepl::capture {
namespace {

enum FollowerColumn { kSlot = 1, kMajor, kLacks };

// Those whose slot has been dropped follow no more.
std::vector<core::OlderServer> older_followers() {
  std::vector<core::OlderServer> followers;
  if (!store::is_current()) return followers;
  const pg::OpenRelation list(store::own_relation("older_followers"), AccessShareLock);
  if (store::is_empty(list)) return followers;
  pg::Scan scan(list);
  while (HeapTuple row = scan.next()) {
    const char* slot = NameStr(*DatumGetName(list.field(row, kSlot).value()));
    if (PG(SearchNamedReplicationSlot(slot, true)) == nullptr) continue;
    const core::Strings lacks = pg::names_in_array(list.field(row, kLacks).value());
    followers.push_back({DatumGetInt32(list.field(row, kMajor).value()), {lacks.begin(), lacks.end()}});
  }
  return followers;
}

// The statement, and the body of a function in SQL, which a subscriber checks too.
core::Strings checked_texts(const SentStatement& statement) {
  core::Strings texts = {statement.event.ddl_text};
  const auto* function = AS(CreateFunctionStmt, statement.tree);
  if (function == nullptr || !check_function_bodies) return texts;
  const DefElem* language = pg::option_named(function->options, "language");
  const DefElem* body = pg::option_named(function->options, "as");
  if (language != nullptr && body != nullptr && strcmp(strVal(language->arg), "sql") == 0)
    texts.emplace_back(strVal(linitial(AS(List, body->arg))));
  return texts;
}

}  // namespace

void warn_of_older_followers(const SentStatement& statement) {
  if (statement.in_dialect() != nullptr) return;
  for (const core::OlderServer& follower : older_followers()) {
    core::Strings unknown;
    for (const std::string& text : checked_texts(statement))
      core::add_all(unknown, core::unknown_to(follower, text, pg::scan(text)));
    if (unknown.empty()) continue;
    pg::report(WARNING, {.sqlstate = ERRCODE_WARNING,
                         .text = "the old primary will stop at this statement, because PostgreSQL " +
                                 std::to_string(follower.major) + " lacks " + core::join(unknown, ", "),
                         .hint = "Roll it back, or call ddlrepl.override there.  If you no longer need the way back, "
                                 "drop the subscription there.",
                         .detail = "This server keeps WAL for as long as the old primary does not go on."});
  }
}

}  // namespace ddlrepl::capture

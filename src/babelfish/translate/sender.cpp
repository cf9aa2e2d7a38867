#include "babelfish/translate/sender.hpp"

#include "babelfish/engine.hpp"
#include "babelfish/server.hpp"
#include "catalog/publications.hpp"
#include "pg/hooks.hpp"
#include "pg/internals.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "replication/slot.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "utils/bytea.h"
}

// Babelfish sends values for another Babelfish to read. For PostgreSQL, three things have to be different:
//
// - Binary values are printed as 0x0a, which bytea would take for four characters. In the escape format they are right.
// - A sql_variant is sent as its bytes, and not as the text that any other session sees.
// - A rowversion is not sent at all.

namespace ddlrepl::translate {
namespace {

babelfish::engine::IsRowversion next_is_rowversion = nullptr;

PGFunction print_variant = nullptr;

// The publications that the subscriber has named. To stream, it lists them in START_REPLICATION. To copy a table, it
// first asks pg_publication about them.
const core::PublicationNames& publications_served() {
  static auto* names = new core::PublicationNames;
  static auto* command = new std::string;
  if (debug_query_string == nullptr || *command == debug_query_string) return *names;
  *command = debug_query_string;
  const bool streams = command->starts_with("START_REPLICATION");
  if (!streams && command->find("pubname") == std::string::npos) return *names;
  // The position before the options, such as 0/246EF50, is not made of SQL's tokens.
  const std::string sql = streams ? command->substr(std::min(command->find('('), command->size())) : *command;
  std::string previous;
  for (const core::Token& token : pg::scan(sql)) {
    const std::string text(token.span.in(sql));
    const bool is_wanted = !streams || std::exchange(previous, text) == "publication_names";
    if (!is_wanted || !text.ends_with('\'')) continue;
    std::string value;
    const bool has_escapes = text.starts_with('E');
    for (std::size_t i = text.find('\'') + 1; i + 1 < text.size(); i++) {
      if (text[i] == '\'' || (has_escapes && text[i] == '\\')) i++;
      value += text[i];
    }
    core::add_all(*names, streams ? pg::split_identifiers(value) : core::Strings{value});
  }
  return *names;
}

bool serves_translation() {
  static bool busy = false;
  if (busy || !IsTransactionState()) return false;
  const pg::Swap<bool> once(busy, true);
  // In a database without Babelfish, decoding cannot read ddlrepl.publications.
  static bool has_babelfish = false;
  has_babelfish = has_babelfish || babelfish::installed();
  if (!has_babelfish) return false;
  const core::PublicationNames& served = publications_served();
  bool translates = false;
  const catalog::Publication* plain = nullptr;
  const auto publications = catalog::publications();
  for (const catalog::Publication& publication : *publications) {
    if (!publication.captures || !core::contains(served, publication.name)) continue;
    translates |= publication.translates;
    if (!publication.translates) plain = &publication;
  }
  if (translates && plain != nullptr)
    pg::fail({.sqlstate = ERRCODE_INVALID_PARAMETER_VALUE,
              .text = "publication " + pg::quoted(plain->name) +
                      " does not translate, and another of this subscription does",
              .hint = "Subscribe to the one that translates, which has all tables."});
  return translates;
}

Datum print_variant_as_text(PG_FUNCTION_ARGS) {
  return pg::entry([&] {
    const pg::Swap<ReplicationSlot*> no_slot(MyReplicationSlot, nullptr);
    const pg::Swap<WalSnd*> no_sender(MyWalSnd, nullptr);
    return PG(print_variant(fcinfo));
  });
}

void prepare_function(FmgrInfo* function) {
  const bool translates = serves_translation();
  static const int usual_output = bytea_output;
  bytea_output = translates ? BYTEA_OUTPUT_ESCAPE : usual_output;
  if (!translates) return;
  pg::require_internals(babelfish::engine::is_rowversion_hook != nullptr, "it has no hook for ROWVERSION");
  static auto* names = new std::map<Oid, std::string>;
  if (!names->contains(function->fn_oid)) (*names)[function->fn_oid] = pg::str(PG(get_func_name(function->fn_oid)));
  const std::string& name = names->at(function->fn_oid);
  if (name.ends_with("send"))
    pg::fail({.sqlstate = ERRCODE_FEATURE_NOT_SUPPORTED,
              .text = "PostgreSQL would misread Babelfish's values in binary form",
              .hint = "Run ALTER SUBSCRIPTION ... SET (binary = false) on the subscriber."});
  if (name == "sqlvariantout" && function->fn_addr != print_variant_as_text)
    print_variant = std::exchange(function->fn_addr, print_variant_as_text);
}

// Babelfish calls this hook for every function that is not PostgreSQL's own, and so before it prints such a value.
void on_function(FmgrHookEventType event, FmgrInfo* function) {
  if (event == FHET_START && am_db_walsender) pg::entry([&] { prepare_function(function); });
}

bool is_left_out(Oid type) { return next_is_rowversion(type) && !pg::entry(serves_translation); }

// Babelfish sets its hook when the WAL sender loads its library.
void hook_into_sender() {
  if (next_is_rowversion != nullptr) return;
  babelfish::engine::IsRowversion* hook = babelfish::engine::is_rowversion_hook;
  if (hook != nullptr && *hook != nullptr) next_is_rowversion = std::exchange(*hook, is_left_out);
}

void on_transaction(XactEvent) {
  if (am_db_walsender) hook_into_sender();
}

void on_analyzed() {
  if (!am_db_walsender) return;
  hook_into_sender();
  pg::entry([] { publications_served(); });
}

}  // namespace

void watch_senders() {
  pg::listen(pg::Phase::sent_values, {.analyzed = on_analyzed, .call = on_function, .transaction = on_transaction});
}

}  // namespace ddlrepl::translate

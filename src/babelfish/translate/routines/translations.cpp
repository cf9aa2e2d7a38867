#include "babelfish/translate/routines/translations.hpp"

#include "babelfish/server.hpp"
#include "babelfish/translate/objects.hpp"
#include "babelfish/translate/routines/routine.hpp"
#include "catalog/objects.hpp"
#include "pg/hooks.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"

namespace ddlrepl::translate::routines {
namespace {

// A translation needs locks on tables that the publisher's statement does not name. To queue for one could close a
// deadlock, whose victim might be another session. So it asks again and again, for two seconds in all.
constexpr const char* kLockTimeout = "1ms";
constexpr long kMicrosecondsBetweenTries = 50'000;
constexpr int kMostWaits = 40;

constexpr const char* kPostponed =
    "another session had locked an object that it uses; it is tried again with the next schema change";

std::vector<pg::CatalogRow> triggers_with(Oid function) {
  return pg::catalog_rows(TriggerRelationId, {{Anum_pg_trigger_tgfoid, function}});
}

// Runs `body` and undoes all that it has done in the server. Its exception travels on afterwards.
void run_and_undo(const std::function<void()>& body) {
  std::exception_ptr failure;
  bool has_ended = false;
  try {
    pg::in_subtransaction([&] {
      try {
        body();
      } catch (...) {
        failure = std::current_exception();
      }
      has_ended = true;
      pg::fail({.sqlstate = ERRCODE_INTERNAL_ERROR, .text = "the translation has ended"});
    });
  } catch (const pg::Error&) {
    if (!has_ended) throw;
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

Translations::Translations(std::function<void(Oid)> lock) : lock_(std::move(lock)), owner_(CurrentResourceOwner) {}

void Translations::outside_subtransaction(const std::function<void()>& take_locks) const {
  const pg::Swap<ResourceOwner> outer(CurrentResourceOwner, owner_);
  take_locks();
}

const Interface& Translations::callee(Oid routine) {
  const std::string name = pg::function_name(routine).text();
  if (!is_tsql(routine) || !is_users_routine(routine)) give_up(name + ", which it calls,");
  const Result& result = result_of(routine);
  if (routine != in_progress_.back() && std::ranges::find(in_progress_, routine) != in_progress_.end())
    give_up("recursion through " + name);
  if (result.is_postponed) results_.at(in_progress_.back()).is_postponed = true;
  if (result.reason) give_up(name + ", which it calls,");
  return result.interface;
}

void Translations::translate(Oid routine, Result& result) {
  const pg::OwnWork own_work;
  const pg::Role reader(BOOTSTRAP_SUPERUSERID);
  pg::Settings settings;
  settings.force("lock_timeout", kLockTimeout);
  settings.force("client_min_messages", "error");
  outside_subtransaction([&] { lock_(routine); });
  if (!knows_version_) require_known_version();
  knows_version_ = true;
  babelfish::loaded();  // That may have loaded it.

  const Source source = read_source(routine);
  const FindRoutine find_routine = [&](Oid called) -> const Interface& { return callee(called); };
  Needs needs;
  if (source.is_trigger) {
    const std::vector<pg::CatalogRow> triggers = triggers_with(routine);
    if (triggers.size() != 1) give_up("a function that several triggers share");
    result.pieces = translate_trigger(source, triggers[0].form<Form_pg_trigger>()->oid, find_routine, needs);
  } else {
    Analyzer analyzer(source);
    result.pieces = {translate_routine(analyzer, result.interface, find_routine, needs)};
  }
  for (Piece& piece : result.pieces)
    if (piece.kind == PieceKind::routine) piece.support = needs.support;
  result.failing_lines = needs.failing_lines;
  // A session that changed one of these before the commit would not see this routine, and would leave it outdated.
  outside_subtransaction([&] {
    for (Oid relation : needs.relations) PG(LockRelationOid(relation, AccessShareLock));
  });
}

void Translations::attempt(Oid routine, Result& result) {
  result = {};
  try {
    run_and_undo([&] { translate(routine, result); });
  } catch (const pg::Error& error) {
    if (ERRCODE_TO_CATEGORY(error.data().sqlerrcode) == ERRCODE_OPERATOR_INTERVENTION) throw;
    result.is_postponed = is_transient(error);
    result.reason = result.is_postponed ? kPostponed : error.what();
  } catch (const Untranslatable& reason) {
    result.reason = reason.what();
  } catch (const std::exception& error) {
    result.reason = std::string("ddlrepl has met something unexpected in it: ") + error.what();
  }
}

const Translations::Result& Translations::result_of(Oid routine) {
  const auto [place, is_new] = results_.try_emplace(routine);
  if (!is_new) return place->second;
  in_progress_.push_back(routine);
  for (attempt(routine, place->second); place->second.reason == kPostponed && waits_ < kMostWaits; waits_++) {
    pg_usleep(kMicrosecondsBetweenTries);
    attempt(routine, place->second);
  }
  in_progress_.pop_back();
  return place->second;
}

core::Pieces Translations::pieces_of(Oid routine) {
  const Unit unit{ProcedureRelationId, routine};
  const bool is_trigger = PG(get_func_rettype(routine)) == TRIGGEROID;
  const std::vector<pg::CatalogRow> triggers = is_trigger ? triggers_with(routine) : std::vector<pg::CatalogRow>();
  if (is_trigger && triggers.empty()) return {};
  const Result& result = result_of(routine);
  core::Pieces pieces = result.reason ? core::Pieces() : result.pieces;
  if (!result.reason) list_statements(unit, result.failing_lines, pieces);
  // In T-SQL a trigger and its function are one object.
  for (const pg::CatalogRow& row : result.reason ? triggers : std::vector<pg::CatalogRow>())
    list_trigger(*row.form<Form_pg_trigger>(), *result.reason, pieces);
  if (is_trigger) return pieces;
  if (result.reason)
    list_routine(unit, *result.reason, pieces);
  else
    add_routine_grants(unit, catalog::describe({unit.catalog, routine, 0}, {}, core::Action::changed).identity,
                       &result.pieces.at(0), pieces);
  return pieces;
}

std::vector<Oid> Translations::routines() const {
  std::vector<Oid> all;
  for (const auto& entry : results_) all.push_back(entry.first);
  return all;
}

bool Translations::is_postponed(Oid routine) {
  return is_tsql(routine) && is_users_routine(routine) && result_of(routine).is_postponed;
}

std::vector<Oid> trigger_functions_of(Oid table) {
  std::vector<Oid> functions;
  const auto* relation = pg::cached<Form_pg_class>(RELOID, table);
  if (relation == nullptr || !relation->relhastriggers) return functions;
  for (const pg::CatalogRow& row : pg::catalog_rows(TriggerRelationId, {{Anum_pg_trigger_tgrelid, table}}))
    if (const Oid function = row.form<Form_pg_trigger>()->tgfoid; is_tsql(function)) functions.push_back(function);
  return functions;
}

}  // namespace ddlrepl::translate::routines

#include "babelfish/tsql_dialect.hpp"

#include "babelfish/arriving_rows.hpp"
#include "babelfish/first_day.hpp"
#include "babelfish/locks.hpp"
#include "babelfish/outcomes.hpp"
#include "babelfish/replay.hpp"
#include "babelfish/row_rules.hpp"
#include "babelfish/statement.hpp"
#include "babelfish/tds_route.hpp"
#include "babelfish/translate/changes.hpp"
#include "babelfish/translate/sender.hpp"
#include "capture/preload.hpp"
#include "core/tsql_names.hpp"

namespace ddlrepl::babelfish {
namespace {

void check_publisher() {
  if (installed() && !capture::is_shared_preloaded())
    pg::fail({.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
              .text = "on Babelfish, ddlrepl must be in shared_preload_libraries",
              .hint = "Add it after babelfishpg_tds and restart the server."});
}

template <class Base, class Derived, class... Arguments>
std::unique_ptr<Base> start(Arguments... arguments) {
  return std::make_unique<Derived>(arguments...);
}

bool is_variant(Oid type) {
  const auto* base = pg::cached<Form_pg_type>(TYPEOID, PG(getBaseType(type)));
  return strcmp(NameStr(base->typname), "sql_variant") == 0 && pg::schema_name(base->typnamespace) == "sys";
}

std::shared_ptr<void> start_storing_rows(Oid table, const core::Strings& columns) {
  if (!loaded()) return nullptr;
  auto rules = std::make_shared<RowRules>(table);
  rules->forget_first_day();
  rules->keep_values_of(columns);
  return rules;
}

std::shared_ptr<void> note_for_translation(Node* tree) {
  return loaded() ? std::make_shared<translate::Listener>(tree) : nullptr;
}

}  // namespace

void initialize() {
  initialize_tds_route();
  if (!is_babelfish_engine()) return;
  watch_session();
  watch_arriving_rows();
  initialize_first_day();
  translate::initialize();
  translate::watch_senders();
  dialect::current() = {.has_computed_keys = [] { return loaded() || installed(); },
                        .computes_columns_alike = loaded,
                        .columns_of_session = columns_of_first_day,
                        .grants_on_database = installed,
                        .has_no_replica_identity = speaks_tsql,
                        .survives_as_text = survives_as_text,
                        .is_made_by_each_node = is_rowversion,
                        .is_sent_as_bytes = is_variant,
                        .own_schema = [] { return is_tds() || installed() ? "sys" : ""; },
                        .identifying_text = identifying_text,
                        .check_publisher = check_publisher,
                        .classify = classify,
                        .start_statement = start<dialect::Statement, TsqlStatement>,
                        .mentions = mentions,
                        .add_locks = add_locks,
                        .find_call = core::tsql::find_call,
                        .named_objects = named_objects,
                        .part_of_drop = part_of_drop,
                        .is_about_principals = is_about_principals,
                        .can_translate = installed,
                        .follow_translating_publications = translate::follow_translating_publications,
                        .note_for_translation = note_for_translation,
                        .take_translation = [] { return translate::take_changes(true); },
                        .finish_translation = translate::finish_translation,
                        .reads_use_temporary_tables = [] { return is_tds() || speaks_tsql(); },
                        .writes = writes,
                        .own_command_tags = own_command_tags,
                        .may_rename_tables = may_rename_tables,
                        .note_event = note_first_day,
                        .check_event = check_event,
                        .start_session = start<dialect::Session, Session>,
                        .align_outcomes = align_outcomes,
                        .start_storing_rows = start_storing_rows,
                        .run_apart = run_over_tds};
}

}  // namespace ddlrepl::babelfish

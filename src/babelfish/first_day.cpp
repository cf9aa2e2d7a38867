#include "babelfish/first_day.hpp"

#include "babelfish/row_rules.hpp"
#include "babelfish/server.hpp"
#include "babelfish/settings.hpp"
#include "catalog/outbox.hpp"
#include "pg/compat.hpp"
#include "pg/nodes.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "parser/parsetree.h"
#include "replication/logicalworker.h"
}

namespace ddlrepl::babelfish {
namespace {

constexpr int kSunday = 7;
const std::string kEventText = "first day of the week for the rows that follow";

const char* const kKeptColumns = "ddlrepl.kept_columns";

// What a subscriber has to know about the rows that follow.
struct Announcement {
  int day = kSunday;
  core::Strings kept_columns{};  // An UPDATE does not compute them again.

  bool operator==(const Announcement&) const = default;
};

// The last announcement of the current transaction. On the publisher, `sender` is the subtransaction that made it.
Announcement announced;
TransactionId sender = InvalidTransactionId;

bool subscribers_know(const Announcement& wanted) {
  const bool rolled_back = TransactionIdIsValid(sender) && !TransactionIdIsCurrentTransactionId(sender);
  return wanted == announced && !rolled_back;
}

// The parts of a date that depend on the first day are those of weeks and weekdays, and only their names have a W.
bool may_name_week(const Node* part) {
  const auto* constant = AS(Const, part);
  if (constant == nullptr || constant->constisnull) return true;
  return pg::text_of(constant->constvalue, constant->consttype).find_first_of("wW") != std::string::npos;
}

bool may_read_first_day(const FuncExpr* call) {
  if (call->funcid < FirstNormalObjectId) return false;
  const auto* function = pg::cached<Form_pg_proc>(PROCOID, call->funcid);
  const std::string_view name = NameStr(function->proname);
  if (pg::schema_name(function->pronamespace) != "sys")
    return pg::str(PG(get_language_name(function->prolang, true))) == "pltsql";
  const bool takes_part = name.starts_with("datepart") || name == "datename" || name == "datetrunc";
  return name == "datefirst" || (takes_part && may_name_week(static_cast<Node*>(linitial(call->args))));
}

bool finds_first_day(Node* node, void*) {
  if (node == nullptr) return false;
  return (IsA(node, FuncExpr) && pg::entry([&] { return may_read_first_day(AS(FuncExpr, node)); })) ||
         pg::compat::walk(node, finds_first_day, nullptr);
}

// The server computes a column again only if the UPDATE sets one that it is computed from, or if a trigger might.
core::Strings columns_kept_by(const PlannedStmt* plan, Oid table) {
  const auto* update = AS(ModifyTable, plan->planTree);
  if (update == nullptr || update->operation != CMD_UPDATE || update->updateColnosLists == NIL) return {};
  const Oid first_table = rt_fetch(linitial_int(update->resultRelations), plan->rtable)->relid;
  const auto* numbers = static_cast<List*>(linitial(update->updateColnosLists));
  core::Strings kept;
  const auto traits = traits_of(table);
  for (const auto& [column, sources] : traits->first_day_columns) {
    const auto is_set = [&](const std::string& source) {
      return list_member_int(numbers, PG(get_attnum(first_table, source.c_str())));
    };
    if (std::ranges::none_of(sources, is_set)) kept.push_back(column);
  }
  if (kept.empty()) return kept;
  const pg::OpenRelation open(table, AccessShareLock);
  return open->trigdesc != nullptr && open->trigdesc->trig_update_before_row ? core::Strings() : kept;
}

// Every write comes by here, so the catalogs are read only for a table that has computed columns.
bool may_keep_columns(const PlannedStmt* plan, Oid table) {
  if (plan == nullptr || plan->commandType != CMD_UPDATE) return false;
  const pg::OpenRelation open(table, RowExclusiveLock);
  return open->rd_att->constr != nullptr && open->rd_att->constr->has_generated_stored;
}

void announce_for(const PlannedStmt* plan, Oid table) {
  if (XactReadOnly || IsLogicalWorker() || pg::OwnWork::active()) return;
  Announcement wanted{.day = first_day_of_week()};
  if (subscribers_know(wanted) && !may_keep_columns(plan, table)) return;
  const auto publications = catalog::publications();
  if (!catalog::any_captures(*publications) || PG(get_rel_persistence(table)) != RELPERSISTENCE_PERMANENT ||
      !installed() || !traits_of(table)->may_read_first_day)
    return;
  if (plan != nullptr) wanted.kept_columns = columns_kept_by(plan, table);
  if (subscribers_know(wanted)) return;
  core::Event event = catalog::start_bookkeeping(kEventText, core::TableUpdate{});
  event.context.settings[kFirstDay] = std::to_string(wanted.day);
  if (!wanted.kept_columns.empty()) event.context.settings[kKeptColumns] = pg::identifier_list(wanted.kept_columns);
  for (const catalog::Publication& publication : *publications)
    if (publication.captures && publication.in_scope({PG(get_rel_namespace(table)), table}))
      event.context.publications.push_back(publication.name);
  if (!catalog::send(event, *publications)) return;
  announced = std::move(wanted);
  sender = PG(GetCurrentTransactionId());
}

void on_transaction(XactEvent event) {
  if (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT && event != XACT_EVENT_PREPARE) return;
  announced = {};
  sender = InvalidTransactionId;
}

}  // namespace

void initialize_first_day() { pg::listen(pg::Phase::first_day, {.transaction = on_transaction}); }

bool may_depend_on_first_day(Node* expression) { return PG(finds_first_day(expression, nullptr)); }

core::Strings columns_of_first_day(Oid table, const core::Strings& sources) {
  if (!loaded() || !installed()) return {};
  const auto is_source = [&](const std::string& column) { return sources.empty() || core::contains(sources, column); };
  core::Strings names;
  const auto traits = traits_of(table);
  for (const auto& [column, its_sources] : traits->first_day_columns)
    if (std::ranges::all_of(its_sources, is_source)) names.push_back(column);
  return names;
}

void announce_first_day(const PlannedStmt* plan) {
  for (int i = 0; i < list_length(plan->resultRelations); i++)
    announce_for(plan, rt_fetch(list_nth_int(plan->resultRelations, i), plan->rtable)->relid);
}

void announce_first_day_of_insert(Oid table) { announce_for(nullptr, table); }

void note_first_day(const core::Event& event) {
  if (event.context.as<core::TableUpdate>() == nullptr || !event.ddl_text.ends_with(kEventText)) return;
  const auto setting = event.context.settings.find(kFirstDay);
  const std::string day = setting == event.context.settings.end() ? "" : setting->second;
  if (day.size() != 1 || day[0] < '1' || day[0] > '7')
    pg::fail({.sqlstate = ERRCODE_INVALID_PARAMETER_VALUE, .text = "malformed event: it names no day of the week"});
  announced = {.day = day[0] - '0'};
  if (const auto kept = event.context.settings.find(kKeptColumns); kept != event.context.settings.end())
    announced.kept_columns = pg::split_identifiers(kept->second);
}

int first_day_of_arriving_rows() { return announced.day; }

const core::Strings& columns_kept_by_update() { return announced.kept_columns; }

}  // namespace ddlrepl::babelfish

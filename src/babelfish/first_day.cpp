#include "babelfish/first_day.hpp"

#include "babelfish/row_rules.hpp"
#include "babelfish/settings.hpp"
#include "catalog/outbox.hpp"

extern "C" {
#include "parser/parsetree.h"
#include "replication/logicalworker.h"
}

namespace ddlrepl::babelfish {
namespace {

constexpr int kSunday = 7;
const std::string kEventText = "first day of the week for the rows that follow";

// The last announcement of the current transaction. On the publisher, `sender` is the subtransaction that made it.
int announced_day = kSunday;
TransactionId sender = InvalidTransactionId;

bool subscribers_know_the_day() {
  const bool rolled_back = TransactionIdIsValid(sender) && !TransactionIdIsCurrentTransactionId(sender);
  return first_day_of_week() == announced_day && !rolled_back;
}

void announce_for(Oid table) {
  if (PG(get_rel_persistence(table)) != RELPERSISTENCE_PERMANENT || !traits_of(table)->may_read_first_day) return;
  const auto publications = catalog::publications();
  core::Event event = catalog::start_bookkeeping(kEventText, core::TableUpdate{});
  event.context.settings[kFirstDay] = std::to_string(first_day_of_week());
  for (const catalog::Publication& publication : *publications)
    if (publication.captures && publication.in_scope({PG(get_rel_namespace(table)), table}))
      event.context.publications.push_back(publication.name);
  if (!catalog::send(event, *publications)) return;
  announced_day = first_day_of_week();
  sender = PG(GetCurrentTransactionId());
}

void on_transaction(XactEvent event) {
  if (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT && event != XACT_EVENT_PREPARE) return;
  announced_day = kSunday;
  sender = InvalidTransactionId;
}

}  // namespace

void initialize_first_day() { pg::listen(pg::Phase::first_day, {.transaction = on_transaction}); }

void announce_first_day(const PlannedStmt* plan) {
  if (subscribers_know_the_day() || XactReadOnly || IsLogicalWorker() || pg::OwnWork::active() ||
      !catalog::any_captures(*catalog::publications()))
    return;
  for (int i = 0; i < list_length(plan->resultRelations); i++)
    announce_for(rt_fetch(list_nth_int(plan->resultRelations, i), plan->rtable)->relid);
}

void note_first_day(const core::Event& event) {
  if (event.context.as<core::TableUpdate>() == nullptr || !event.ddl_text.ends_with(kEventText)) return;
  const auto setting = event.context.settings.find(kFirstDay);
  const std::string day = setting == event.context.settings.end() ? "" : setting->second;
  if (day.size() != 1 || day[0] < '1' || day[0] > '7')
    pg::fail({.sqlstate = ERRCODE_INVALID_PARAMETER_VALUE, .text = "malformed event: it names no day of the week"});
  announced_day = day[0] - '0';
}

int first_day_of_arriving_rows() { return announced_day; }

}  // namespace ddlrepl::babelfish

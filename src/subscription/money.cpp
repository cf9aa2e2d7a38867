#include "subscription/money.hpp"

#include "core/money_sample.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "store/extension.hpp"
#include "subscription/gaps.hpp"
#include "subscription/rare_columns.hpp"
#include "subscription/records.hpp"
#include "subscription/streaming.hpp"

extern "C" {
#include "replication/logicalworker.h"
#include "replication/origin.h"
}

namespace ddlrepl::subscription {
namespace {

// What this worker has found out about its sender.
bool is_known_alike = false;

std::string locale_of_workers(const Subscription& subscription) {
  std::string own = PG(GetConfigOptionResetString("lc_monetary"));
  if (IsLogicalWorker()) return own;
  const pg::Rows chosen = pg::query(
      "SELECT split_part(entry, '=', 2) FROM pg_db_role_setting, unnest(setconfig) entry "
      "WHERE starts_with(entry, 'lc_monetary=') AND setrole IN (0, $1::oid) AND setdatabase IN (0, $2::oid) "
      "ORDER BY setrole DESC, setdatabase DESC",
      {std::to_string(subscription.owner), std::to_string(MyDatabaseId)});
  return chosen.empty() ? own : chosen[0][0];
}

// A new connection has given the sample. The sender still has the setting that its database had when it started.
void get_new_sender() {
  const RecordFile renewed_at(my_subscription().oid, "-money");
  const std::string position = std::to_string(PG(replorigin_session_get_progress(false)));
  if (renewed_at.bytes() != position) start_worker_again([&] { renewed_at.write(position); });
}

}  // namespace

bool receives_money(Oid subscription) { return !tables_that_hold(subscription, RareType::money).empty(); }

std::optional<pg::Message> find_misread_money(const Subscription& subscription, const LazyPublisher& publisher) {
  const std::set<Oid> tables = tables_that_hold(subscription.oid, RareType::money);
  if (tables.empty()) return std::nullopt;
  const core::Strings theirs = publisher().query(core::kMoneySampleQuery, 2).at(0);
  const std::string locale = locale_of_workers(subscription);
  pg::Settings settings;
  settings.force("lc_monetary", locale);
  const core::Strings ours = pg::query(core::kMoneySampleQuery).at(0);
  is_known_alike = theirs[0] == ours[0];
  if (is_known_alike) return std::nullopt;
  return pg::Message{.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                     .text = "this subscriber would misread the amounts of type money in table " +
                             pg::quoted(pg::name_of(*tables.begin()).text()),
                     .hint = core::kCureForMoney,
                     .detail = "The publisher writes " + theirs[0] + " under lc_monetary " + pg::quoted(theirs[1]) +
                               ", where this subscriber expects " + ours[0] + " under " + pg::quoted(locale) + "."};
}

MoneyCheck::MoneyCheck() : had_money_(is_known_alike || receives_money(my_subscription().oid)) {}

void MoneyCheck::after_event() const {
  if (is_known_alike) return;
  if (const auto fault = find_misread_money(my_subscription(), connect_when_asked(my_subscription().oid)))
    pg::fail(*fault);
  if (is_known_alike && !had_money_) get_new_sender();
}

std::optional<pg::Message> look_at_money(const Subscription& subscription, const Publisher& publisher) {
  if (!store::is_current() || !following(subscription.oid, store::bridge_table()).registered()) return std::nullopt;
  auto fault = find_misread_money(subscription, [&]() -> const Publisher& { return publisher; });
  if (fault)
    record_gap(subscription, "amounts of type money may have been misread, because the nodes write them differently",
               std::string(core::kCureForMoney) + "  Then run ddlrepl mend --from PUBLISHER --to SUBSCRIBER.");
  return fault;
}

}  // namespace ddlrepl::subscription

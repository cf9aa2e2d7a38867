#include "subscription/value_styles.hpp"

#include "core/connection_string.hpp"
#include "pg/applied_rows.hpp"
#include "pg/compat.hpp"
#include "pg/sql.hpp"
#include "subscription/loaders.hpp"
#include "subscription/peers.hpp"
#include "subscription/table_traits.hpp"

extern "C" {
#include "utils/array.h"
#include "utils/xml.h"
}

namespace ddlrepl::subscription {

void ask_for_exact_values(Oid subscription) {
  if (pg::compat::kMajor >= 15) return;
  const std::string given = PG(GetSubscription(subscription, false))->conninfo;
  const std::string wanted =
      core::with_server_options(given, "-c datestyle=ISO -c intervalstyle=postgres -c extra_float_digits=3");
  if (wanted != given) set_subscription_column(subscription, Anum_pg_subscription_subconninfo, pg::to_text(wanted));
}

// Replay gives each statement its author's settings, and puts these back.
void read_values_as_printed() {
  const auto begin = [](Oid) {
    if ((Array_nulls && xmloption == XMLOPTION_CONTENT) || !subscription_takes_events()) return;
    Array_nulls = true;
    xmloption = XMLOPTION_CONTENT;
  };
  pg::listen_to_rows({.begin = begin, .end = [] {}});
}

std::optional<pg::Message> find_misleading_setting() {
  if (all_workers_have_library() || strcmp(PG(GetConfigOptionResetString("array_nulls")), "on") == 0)
    return std::nullopt;
  return pg::Message{.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                     .text = "cannot store arrays faithfully while array_nulls is off, unless ddlrepl is preloaded",
                     .hint =
                         "Turn the setting on for the subscription's owner, or add ddlrepl to shared_preload_libraries "
                         "on this subscriber."};
}

}  // namespace ddlrepl::subscription

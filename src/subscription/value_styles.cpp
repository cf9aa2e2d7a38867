#include "subscription/value_styles.hpp"

#include "core/connection_string.hpp"
#include "pg/compat.hpp"
#include "pg/sql.hpp"
#include "subscription/peers.hpp"

namespace ddlrepl::subscription {

void ask_for_exact_values(Oid subscription) {
  if (pg::compat::kMajor >= 15) return;
  const std::string given = PG(GetSubscription(subscription, false))->conninfo;
  const std::string wanted =
      core::with_server_options(given, "-c datestyle=ISO -c intervalstyle=postgres -c extra_float_digits=3");
  if (wanted != given) set_subscription_column(subscription, Anum_pg_subscription_subconninfo, pg::to_text(wanted));
}

}  // namespace ddlrepl::subscription

// libpq's target_session_attrs reads default_transaction_read_only as the server reports it, and other drivers ask for
// transaction_read_only. Behind the fence both show as "on", as the server's own in_hot_standby does on a standby.
// Their real values are not touched. So there is nothing to restore, no role's setting hides the fence, and a session
// that began behind it can write as soon as it is lifted.
#include "fence/fence.hpp"

#include "pg/compat.hpp"
#include "pg/hooks.hpp"

namespace ddlrepl::fence {
namespace {

bool seen_fenced = false;  // The server reports settings between transactions, where no catalog can be read.

// A WAL sender is left out, so that a subscription's connection string goes on finding a fenced publisher.
bool shows_fence() {
  if (MyBackendType == B_BACKEND && IsTransactionState()) seen_fenced = pg::entry(fence_holds_for_session);
  return seen_fenced;
}

template <const bool& value>
const char* show() {
  return value || shows_fence() ? "on" : "off";
}

// A session starts in a transaction, and reports its settings after that.
void on_transaction_event(XactEvent event) {
  if (event == XACT_EVENT_PRE_COMMIT && IsInitProcessingMode()) shows_fence();
}

}  // namespace

void install_fence_signal() {
  for (auto* setting : pg::items<config_generic>(pg::compat::all_settings())) {
    if (strcmp(setting->name, "default_transaction_read_only") == 0)
      pg::show_setting_with(setting, show<DefaultXactReadOnly>);
    if (strcmp(setting->name, "transaction_read_only") == 0) pg::show_setting_with(setting, show<XactReadOnly>);
  }
  pg::listen(pg::Phase::fence_signal, {.transaction = on_transaction_event});
  // PostgreSQL 14 loads session_preload_libraries when it has done both.
  if (MyBackendType != B_BACKEND || !IsNormalProcessingMode() || IsTransactionOrTransactionBlock()) return;
  StartTransactionCommand();
  const bool fenced = shows_fence();
  CommitTransactionCommand();
  if (fenced) BeginReportingGUCOptions();
}

}  // namespace ddlrepl::fence

#include "subscription/resent.hpp"

#include "subscription/following.hpp"
#include "subscription/window.hpp"

namespace ddlrepl::subscription {

void before_rows_are_resent(const core::TableChange&, Oid table) { empty_for(my_subscription(), table); }

void await_resent_rows(const core::TableChange&, Oid table) { silence_triggers(table); }

}  // namespace ddlrepl::subscription

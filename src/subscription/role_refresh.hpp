// Several databases of one server may tell this one of the same roles. One that lags then puts back a value that
// another has replaced since, and its publisher would say no more until its next statement. So the worker asks it to.
#pragma once

namespace ddlrepl::subscription {

void refresh_roles_at_commit();

// Call this before a worker's commit. It does nothing unless the function above has been called.
void refresh_roles_if_wanted();

}  // namespace ddlrepl::subscription

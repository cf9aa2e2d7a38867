// The functions that translated routines call on the subscriber, mostly for errors and transactions.
#pragma once

#include "core/names.hpp"

namespace ddlrepl::translate::routines {

// Its qualified name. The statements that create it are added to `support`.
std::string helper(const std::string& name, core::Strings& support);

// The name of one of the subscriber's settings, as a literal. Routines and triggers tell each other things in these.
std::string setting_for(const std::string& purpose);

}  // namespace ddlrepl::translate::routines

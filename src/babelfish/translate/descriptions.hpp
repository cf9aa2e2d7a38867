// The extended property MS_Description, as COMMENT statements.
#pragma once

#include "core/names.hpp"
#include "pg/error.hpp"

namespace ddlrepl::translate {

core::Strings all_descriptions();

// Those that this transaction has set or removed, from that command on.
core::Strings descriptions_changed_since(CommandId command);

}  // namespace ddlrepl::translate

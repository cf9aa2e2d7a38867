// ddlrepl.untranslated, the objects that have no PostgreSQL form.
#pragma once

#include "core/translation.hpp"

namespace ddlrepl::store {

// Brings the table up to date, on either node.
void record_untranslated(const core::Translation& translation);

}  // namespace ddlrepl::store

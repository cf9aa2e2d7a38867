// Finding Babelfish at run time.
#pragma once

#include "core/event.hpp"
#include "pg/error.hpp"

namespace ddlrepl::babelfish {

// Whether this database holds Babelfish.
bool installed();

}  // namespace ddlrepl::babelfish

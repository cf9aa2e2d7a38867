#include "babelfish/server.hpp"

extern "C" {
#include "commands/extension.h"
}

namespace ddlrepl::babelfish {

bool installed() { return OidIsValid(PG(get_extension_oid("babelfishpg_tsql", true))); }

}  // namespace ddlrepl::babelfish

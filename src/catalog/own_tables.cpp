#include "catalog/own_tables.hpp"

#include "catalog/extension.hpp"
#include "pg/relations.hpp"

extern "C" {
#include "access/xlog.h"
}

namespace ddlrepl::catalog {

Oid own_table_if_any(const char* name) { return pg::find_relation({kSchema, name}); }

OwnTablesAccess::OwnTablesAccess()
    : owner_(extension_owner()),
      read_only_(XactReadOnly, XactReadOnly && (!DefaultXactReadOnly || RecoveryInProgress())) {}

}  // namespace ddlrepl::catalog

// The server's headers that many files need. Include this before any other server header, and after library headers:
// postgres.h redefines printf and friends.
#pragma once

#include <algorithm>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#pragma GCC diagnostic ignored "-Wregister"  // in the headers of 14 and 15

extern "C" {
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/index.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_index.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_language.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_publication.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "commands/extension.h"
#include "fmgr.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/parsenodes.h"
#include "optimizer/optimizer.h"
#include "storage/lmgr.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"
}

namespace ddlrepl::pg {

using Field = std::optional<Datum>;  // nothing for a null

// The pointers in a server List, for a range-based for.
template <class T>
std::vector<T*> items(const List* list) {
  std::vector<T*> result;
  result.reserve(list_length(list));
  for (int i = 0; i < list_length(list); i++) result.push_back(static_cast<T*>(list_nth(list, i)));
  return result;
}

inline std::vector<Oid> oids(const List* list) {
  std::vector<Oid> result;
  result.reserve(list_length(list));
  for (int i = 0; i < list_length(list); i++) result.push_back(list_nth_oid(list, i));
  return result;
}

// A C string from the server, which is null when there is nothing to name.
inline std::string str(const char* text) { return text == nullptr ? "" : text; }

}  // namespace ddlrepl::pg

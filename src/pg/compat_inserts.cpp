#include "pg/compat_inserts.hpp"

#include <tuple>

extern "C" {
#include "executor/executor.h"
}

namespace ddlrepl::pg::compat {
namespace {

void (*insert_listener)(Oid table) = nullptr;
ExecutorCheckPerms_hook_type next_permission_check = nullptr;

// InvalidOid unless all that is asked for is the right to insert into one table.
Oid only_target_of_insert(const List* entries) {
  if (list_length(entries) != 1) return InvalidOid;
#if PG_VERSION_NUM >= 160000
  const auto* checked = linitial_node(RTEPermissionInfo, entries);
#else
  const auto* checked = linitial_node(RangeTblEntry, entries);
#endif
  return checked->requiredPerms == ACL_INSERT ? checked->relid : InvalidOid;
}

// The arguments differ between versions, but the last but one is always the list that holds the permissions.
template <class... Arguments>
bool on_permission_check(Arguments... arguments) {
  const Oid table = only_target_of_insert(std::get<sizeof...(Arguments) - 2>(std::tuple(arguments...)));
  if (OidIsValid(table)) entry([&] { insert_listener(table); });
  return next_permission_check == nullptr || next_permission_check(arguments...);
}

}  // namespace

void listen_to_inserts(void (*listener)(Oid table)) {
  insert_listener = listener;
  next_permission_check = ExecutorCheckPerms_hook;
  ExecutorCheckPerms_hook = on_permission_check;
}

bool reaches_insert_listener(const PlannedStmt* plan) {
#if PG_VERSION_NUM >= 160000
  return OidIsValid(only_target_of_insert(plan->permInfos));
#else
  return OidIsValid(only_target_of_insert(plan->rtable));
#endif
}

}  // namespace ddlrepl::pg::compat

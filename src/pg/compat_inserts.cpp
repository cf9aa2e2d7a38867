#include "pg/compat_inserts.hpp"

#include <tuple>

extern "C" {
#include "executor/executor.h"
}

namespace ddlrepl::pg::compat {
namespace {

void (*insert_listener)(Oid table) = nullptr;
ExecutorCheckPerms_hook_type next_permission_check = nullptr;

void tell_of_insert(List* entries) {
  if (list_length(entries) != 1) return;
#if PG_VERSION_NUM >= 160000
  const auto* checked = linitial_node(RTEPermissionInfo, entries);
#else
  const auto* checked = linitial_node(RangeTblEntry, entries);
#endif
  if (checked->requiredPerms == ACL_INSERT) entry([&] { insert_listener(checked->relid); });
}

// The arguments differ between versions, but the last but one is always the list that holds the permissions.
template <class... Arguments>
bool on_permission_check(Arguments... arguments) {
  tell_of_insert(std::get<sizeof...(Arguments) - 2>(std::tuple(arguments...)));
  return next_permission_check == nullptr || next_permission_check(arguments...);
}

}  // namespace

void listen_to_inserts(void (*listener)(Oid table)) {
  insert_listener = listener;
  next_permission_check = ExecutorCheckPerms_hook;
  ExecutorCheckPerms_hook = on_permission_check;
}

}  // namespace ddlrepl::pg::compat

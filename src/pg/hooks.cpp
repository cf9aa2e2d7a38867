#include "pg/hooks.hpp"

extern "C" {
#include "executor/executor.h"
#include "parser/parsetree.h"
}

namespace ddlrepl::pg {
namespace {

UtilityListener listener = nullptr;
object_access_hook_type next_object_access = nullptr;
ExecutorStart_hook_type next_executor_start = nullptr;

// The utility hook may be installed twice. Only the outer one listens.
ProcessUtility_hook_type next_utility[2] = {};
int outermost = 0;

std::vector<Watcher*>& watchers() {
  static auto* all = new std::vector<Watcher*>;  // never destroyed: watchers may outlive static objects at exit
  return *all;
}

int own_work = 0;

template <int position>
void on_utility(PlannedStmt* planned, const char* source, bool read_only_tree, ProcessUtilityContext context,
                ParamListInfo parameters, QueryEnvironment* environment, DestReceiver* destination,
                QueryCompletion* completion) {
  // The server fires no event trigger for a subcommand.
  const Utility utility{planned,
                        source,
                        read_only_tree,
                        own_work > 0 ? PROCESS_UTILITY_SUBCOMMAND : context,
                        parameters,
                        environment,
                        destination,
                        completion,
                        next_utility[position]};
  if (own_work > 0 || position != outermost)
    utility.run();
  else
    listener(utility);
}

void on_object_access(ObjectAccessType access, Oid catalog, Oid object, int part, void* argument) {
  if (next_object_access != nullptr) next_object_access(access, catalog, object, part, argument);
  if (!watchers().empty() && access == OAT_FUNCTION_EXECUTE) entry([&] { watchers().back()->on_call(object); });
  if (watchers().empty() || (access != OAT_POST_CREATE && access != OAT_POST_ALTER && access != OAT_DROP)) return;
  entry([&] { watchers().back()->on_object(access, {catalog, object, part}); });
}

void on_executor_start(QueryDesc* query, int flags) {
  if (!watchers().empty() && (flags & EXEC_FLAG_EXPLAIN_ONLY) == 0) {
    const PlannedStmt* plan = query->plannedstmt;
    for (int i = 0; i < list_length(plan->resultRelations); i++)
      entry(
          [&] { watchers().back()->on_write(rt_fetch(list_nth_int(plan->resultRelations, i), plan->rtable)->relid); });
  }
  (next_executor_start != nullptr ? next_executor_start : standard_ExecutorStart)(query, flags);
}

}  // namespace

void Utility::run() const {
  (next != nullptr ? next : standard_ProcessUtility)(planned, source, read_only_tree, context, parameters, environment,
                                                     destination, completion);
}

void install_hooks(UtilityListener utility_listener) {
  listener = utility_listener;
  next_utility[0] = std::exchange(ProcessUtility_hook, on_utility<0>);
  next_object_access = std::exchange(object_access_hook, on_object_access);
  next_executor_start = std::exchange(ExecutorStart_hook, on_executor_start);
}

void become_outermost_hook() {
  if (outermost == 1 || ProcessUtility_hook == on_utility<0>) return;
  next_utility[1] = std::exchange(ProcessUtility_hook, on_utility<1>);
  outermost = 1;
}

Watcher::Watcher() { watchers().push_back(this); }

Watcher::~Watcher() { watchers().erase(std::find(watchers().begin(), watchers().end(), this)); }

OwnWork::OwnWork() { own_work++; }

OwnWork::~OwnWork() { own_work--; }

bool OwnWork::active() { return own_work > 0; }

}  // namespace ddlrepl::pg

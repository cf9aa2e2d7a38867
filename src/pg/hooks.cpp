#include <array>

#include "pg/hooks.hpp"

extern "C" {
#include "executor/executor.h"
#include "parser/analyze.h"
#include "parser/parsetree.h"
#include "utils/resowner.h"
}

namespace ddlrepl::pg {
namespace {

constexpr auto kPhases = static_cast<std::size_t>(Phase::end);
constexpr auto kOtherLibraries = static_cast<std::size_t>(Phase::other_libraries);

std::array<Listener, kPhases> listeners;

// The utility hook may be installed twice. The outer one then runs the phases before Phase::other_libraries.
ProcessUtility_hook_type next_utility[2] = {};
bool is_installed_twice = false;

post_parse_analyze_hook_type next_analyzed = nullptr;
ExecutorStart_hook_type next_executor_start = nullptr;
ExecutorEnd_hook_type next_executor_end = nullptr;
object_access_hook_type next_object_access = nullptr;
needs_fmgr_hook_type next_wants_call = nullptr;
fmgr_hook_type next_call = nullptr;
emit_log_hook_type next_log = nullptr;

std::vector<Watcher*>& watchers() {
  static auto* all = new std::vector<Watcher*>;  // never destroyed: watchers may outlive static objects at exit
  return *all;
}

int own_work = 0;

template <class Hook, class... Arguments>
void tell(Hook Listener::*hook, const Arguments&... arguments) {
  for (const Listener& listener : listeners)
    if (listener.*hook != nullptr) (listener.*hook)(arguments...);
}

template <bool is_outer>
void on_utility(PlannedStmt* planned, const char* source, bool read_only_tree, ProcessUtilityContext context,
                ParamListInfo parameters, QueryEnvironment* environment, DestReceiver* destination,
                QueryCompletion* completion) {
  if (own_work > 0) context = PROCESS_UTILITY_SUBCOMMAND;  // The server fires no event trigger for a subcommand.
  const std::size_t first = is_installed_twice && !is_outer ? kOtherLibraries : 0;
  const std::size_t end = is_outer ? kOtherLibraries : kPhases;
  const auto next = next_utility[is_outer];
  Utility{planned, source, read_only_tree, context, parameters, environment, destination, completion, first, end, next}
      .run();
}

// The hook's parameters differ between major versions.
template <class... Arguments>
void on_analyzed(Arguments... arguments) {
  if (next_analyzed != nullptr) next_analyzed(arguments...);
  tell(&Listener::analyzed);
}

void on_executor_start(QueryDesc* query, int flags) {
  if ((flags & EXEC_FLAG_EXPLAIN_ONLY) == 0) tell(&Listener::executor_start, query->plannedstmt);
  (next_executor_start != nullptr ? next_executor_start : standard_ExecutorStart)(query, flags);
}

void on_executor_end(QueryDesc* query) {
  (next_executor_end != nullptr ? next_executor_end : standard_ExecutorEnd)(query);
  tell(&Listener::executor_end);
}

void on_object_access(ObjectAccessType access, Oid catalog, Oid object, int part, void* argument) {
  if (next_object_access != nullptr) next_object_access(access, catalog, object, part, argument);
  tell(&Listener::object_access, access, ObjectAddress{catalog, object, part});
}

bool wants_call(Oid function) {
  bool wanted = next_wants_call != nullptr && next_wants_call(function);
  for (const Listener& listener : listeners) wanted |= listener.wants_call != nullptr && listener.wants_call(function);
  return wanted;
}

void on_call(FmgrHookEventType event, FmgrInfo* function, Datum* state) {
  if (next_call != nullptr) next_call(event, function, state);
  tell(&Listener::call, event, function);
}

void on_subtransaction(SubXactEvent event, SubTransactionId ending, SubTransactionId, void*) {
  if (event == SUBXACT_EVENT_ABORT_SUB) tell(&Listener::subtransaction_abort, ending);
}

void on_log(ErrorData* message) {
  tell(&Listener::log, message);
  if (next_log != nullptr) next_log(message);
}

void tell_watcher_of_query(PlannedStmt* plan) {
  if (!watchers().empty()) entry([&] { watchers().back()->on_query(plan); });
  for (int i = 0; !watchers().empty() && i < list_length(plan->resultRelations); i++)
    entry([&] { watchers().back()->on_write(rt_fetch(list_nth_int(plan->resultRelations, i), plan->rtable)->relid); });
}

void tell_watcher_of_object(ObjectAccessType access, const ObjectAddress& object) {
  if (watchers().empty()) return;
  if (access == OAT_FUNCTION_EXECUTE) entry([&] { watchers().back()->on_call(object.objectId); });
  if (access == OAT_POST_CREATE || access == OAT_POST_ALTER || access == OAT_DROP)
    entry([&] { watchers().back()->on_object(access, object); });
}

}  // namespace

void Utility::run() const {
  for (Utility rest = *this; rest.next_phase < end_phase;)
    if (const auto listener = listeners[rest.next_phase++].utility) return listener(rest);
  (next_hook != nullptr ? next_hook : standard_ProcessUtility)(planned, source, read_only_tree, context, parameters,
                                                               environment, destination, completion);
}

void install_hooks() {
  next_utility[0] = std::exchange(ProcessUtility_hook, on_utility<false>);
  next_analyzed = std::exchange(post_parse_analyze_hook, on_analyzed);
  next_executor_start = std::exchange(ExecutorStart_hook, on_executor_start);
  next_executor_end = std::exchange(ExecutorEnd_hook, on_executor_end);
  next_object_access = std::exchange(object_access_hook, on_object_access);
  next_wants_call = std::exchange(needs_fmgr_hook, wants_call);
  next_call = std::exchange(fmgr_hook, on_call);
  next_log = std::exchange(emit_log_hook, on_log);
  RegisterXactCallback([](XactEvent event, void*) { tell(&Listener::transaction, event); }, nullptr);
  RegisterSubXactCallback(on_subtransaction, nullptr);
  listen(Phase::watchers, {.executor_start = tell_watcher_of_query, .object_access = tell_watcher_of_object});
}

void listen(Phase phase, const Listener& listener) {
  listeners[static_cast<std::size_t>(phase)] = listener;
  // The server would call this several times for each statement, so it is registered only when it is needed.
  static bool hears_releases = false;
  if (listener.locks_released == nullptr || std::exchange(hears_releases, true)) return;
  RegisterResourceReleaseCallback(
      [](ResourceReleasePhase step, bool is_commit, bool is_top_level, void*) {
        if (step == RESOURCE_RELEASE_AFTER_LOCKS && is_commit && is_top_level) tell(&Listener::locks_released);
      },
      nullptr);
}

bool show_setting_with(config_generic* setting, GucShowHook show) {
  GucShowHook& hook = setting->vartype == PGC_BOOL ? reinterpret_cast<config_bool*>(setting)->show_hook
                                                   : reinterpret_cast<config_string*>(setting)->show_hook;
  if (hook != nullptr) return false;
  hook = show;
  return true;
}

void become_outermost_hook() {
  if (ProcessUtility_hook != on_utility<false> && !std::exchange(is_installed_twice, true))
    next_utility[1] = std::exchange(ProcessUtility_hook, on_utility<true>);
}

Watcher::Watcher() { watchers().push_back(this); }

Watcher::~Watcher() { watchers().erase(std::find(watchers().begin(), watchers().end(), this)); }

OwnWork::OwnWork() { own_work++; }

OwnWork::~OwnWork() { own_work--; }

bool OwnWork::active() { return own_work > 0; }

}  // namespace ddlrepl::pg
